// The page: a worklist, and one open case.

import { get } from "./api.js";
import { byId } from "./dom.js";
import { exportEntries } from "./export.js";
import { listen, showKeys } from "./keys.js";
import { complain, veil } from "./messages.js";
import { askReader, reader, showReader } from "./reader.js";
import { SlideView } from "./slide.js";
import { VolumeView } from "./volume.js";
import { Worklist } from "./worklist.js";

const REFRESH_MS = 15_000;
const review = await get("review").catch((error) => {
  veil(error.message);
  throw error;
});
const worklist = new Worklist(review.blind, open);
let view, opening = 0;

async function open(row) {
  const turn = ++opening;
  // The old case goes at once, so that a key pressed meanwhile cannot grade it.
  view?.close();
  view = null;
  for (const id of ["panel", "tools", "place", "notices"]) byId(id).replaceChildren();
  byId("title").textContent = row.name;
  veil("Opening…", true);
  worklist.mark(row);
  history.replaceState(null, "", `#${row.id}`);
  try {
    const [page, readings] = await Promise.all([get(`cases/${row.id}`), get(`cases/${row.id}/entries`, { reader: reader() })]);
    if (turn !== opening) return;
    view = new (page.is_slide ? SlideView : VolumeView)(review, page, readings);
    view.start(row.slice);
  } catch (error) {
    if (turn === opening) veil(error.message);
  }
}

/** Other tabs and other readers record too, and new results arrive. */
const refresh = () => document.hidden || Promise.all([worklist.refresh(), view?.refresh()]).catch(complain);

const bindings = () => [
  ...(view?.bindings ?? []),
  { keys: ["N", "P"], does: "Next or previous case", run: (key) => worklist.move(key === "N" ? 1 : -1) },
  { keys: ["?"], does: "These keys", run: () => showKeys(bindings()) },
];

document.title = `${review.folder} · pathtool review`;
byId("blind").hidden = !review.blind;
byId("reader").onclick = askReader;
byId("help").onclick = () => showKeys(bindings());
byId("export").onclick = () => Promise.resolve(view?.saving).then(exportEntries).catch(complain);
showReader();
listen(bindings);
addEventListener("recorded", () => worklist.refresh().catch(complain));
for (const name of ["focus", "reader"]) addEventListener(name, refresh);
setInterval(refresh, REFRESH_MS);

await worklist.refresh().catch(complain);
const first = worklist.rows.find(({ id }) => `#${id}` === location.hash) ?? worklist.rows.find((row) => !row.reviewed) ?? worklist.rows[0];
if (first) open(first);
else veil("There are no results yet.");
if (!reader()) askReader();
