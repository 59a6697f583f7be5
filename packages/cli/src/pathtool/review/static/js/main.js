// The page: a worklist, and one open scan or case.

import { get } from "./api.js";
import { CaseView } from "./case.js";
import { byId, el, show } from "./dom.js";
import { exportEntries } from "./export.js";
import { listen, showKeys } from "./keys.js";
import { complain, veil } from "./messages.js";
import { go } from "./navigation.js";
import { askReader, reader, showReader } from "./reader.js";
import { isGroup, scansOf } from "./rows.js";
import { inTurn } from "./saving.js";
import { SlideView } from "./slide.js";
import { VolumeView } from "./volume.js";
import { caseTitle } from "./words.js";
import { Worklist } from "./worklist.js";

const REFRESH_MS = 15_000, ORDERS_MS = 5000;
const review = await get("review").catch((error) => {
  veil(error.message);
  throw error;
});
const worklist = new Worklist(review);
let view, opening = 0;

async function open(target) {
  const turn = ++opening;
  // The old scan goes at once, so that a key pressed meanwhile cannot grade it.
  view?.close();
  view = null;
  for (const id of ["title", "panel", "tools", "place", "notices"]) byId(id).replaceChildren();
  veil("Opening…", true);
  try {
    if (!worklist.find(target.id)) await worklist.refresh();
    if (turn !== opening) return;
    const row = worklist.find(target.id);
    if (!row) throw new Error("This is no longer in the folder.");
    worklist.mark(target);
    showHeader();
    history.replaceState(null, "", `#${row.id}`);
    const opened = row.blocks ? caseView(row) : await scanView(row);
    if (turn === opening) (view = opened()).start(target);
  } catch (error) {
    if (turn === opening) veil(error.message);
  }
}

/** A case is known by any of its scans, since more may arrive. */
const caseView = (found) => () => new CaseView(review, () => scansOf(found).map(({ id }) => worklist.find(id)?.case).find(Boolean));

async function scanView({ id }) {
  await inTurn(() => {});  // Its entries may still be on their way.
  const [page, readings] = await Promise.all([get(`scans/${id}`), get(`scans/${id}/entries`, { reader: reader() })]);
  return () => new (page.is_slide ? SlideView : VolumeView)(review, page, readings);
}

function openCase() {
  const found = worklist.find(worklist.open?.id)?.case;
  if (found && isGroup(found)) go(found);
}

function showHeader() {
  const row = worklist.find(worklist.open?.id), grouped = row?.case && isGroup(row.case);
  if (row) byId("title").textContent = row.blocks ? caseTitle(row) : row.name;
  byId("case").hidden = !grouped;
  if (grouped) show(byId("case"), caseTitle(row.case), " ", el("kbd", {}, "S"));
}

async function refreshList() {
  await worklist.refresh();
  showHeader();
  view?.render();
}

/** Other tabs and other readers record too, and new results arrive. */
const refresh = () => document.hidden || Promise.all([refreshList(), view?.refresh()]).catch(complain);
const refreshOrders = () => Promise.all([worklist.refreshOrders(), view?.orders?.refresh()]).catch(complain);

const bindings = () => [
  ...(view?.bindings ?? []),
  { keys: ["N", "P"], does: "Next or previous in the list", run: (key) => worklist.move(key === "N" ? 1 : -1) },
  { keys: ["S"], does: "See the whole case", run: openCase },
  { keys: ["?"], does: "These keys", run: () => showKeys(bindings()) },
];

byId("blind").hidden = !review.blind;
byId("reader").onclick = askReader;
byId("case").onclick = openCase;
byId("help").onclick = () => showKeys(bindings());
byId("export").onclick = () => inTurn(() => {}).then(exportEntries).catch(complain);
// The second half of a double click would undo the first, or land on whatever has moved under the pointer.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("button") && event.stopPropagation(), true);
showReader();
listen(bindings);
addEventListener("go", ({ detail }) => open(detail));
addEventListener("saved", () => view?.render());
addEventListener("recorded", () => refreshList().catch(complain));
addEventListener("ordered", refreshOrders);
for (const name of ["focus", "reader"]) addEventListener(name, refresh);
setInterval(refresh, REFRESH_MS);
setInterval(refreshOrders, ORDERS_MS);

await worklist.refresh().then(refreshOrders, complain);
const first = worklist.find(location.hash.slice(1)) ?? worklist.scans.find((scan) => !scan.reviewed) ?? worklist.scans[0];
if (first) open(first);
else veil("There are no results yet.");
if (!reader()) askReader();
