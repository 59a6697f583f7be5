// The list of cases, and of what to label next.

import { get } from "./api.js";
import { byId, choice, el, figure, meter, show } from "./dom.js";
import { complain } from "./messages.js";
import { reader } from "./reader.js";

const FILTERS = {
  "All": () => true,
  "To do": (row) => !row.reviewed,
  "Reviewed": (row) => row.reviewed,
  "Flagged": (row) => row.flagged,
  "Not assessed": (row) => row.outcome === "not_assessed",
};
const SUGGESTED = "Label next";
const OUTCOMES = { request: "IHC requested", no_request: "No IHC" };

export class Worklist {
  constructor(blind, onOpen) {
    Object.assign(this, { blind, onOpen, rows: [], suggestions: [], filter: "All", asked: 0 });
    byId("search").oninput = () => this.render();
  }

  async refresh() {
    const turn = ++this.asked;
    const [rows, suggestions] = await Promise.all([
      get("cases", { reader: reader() }),
      this.filter === SUGGESTED ? get("suggestions") : [],
    ]);
    if (turn === this.asked || !this.rows.length) Object.assign(this, { rows, suggestions });
    this.render();
  }

  get listed() {
    const words = byId("search").value.trim().toLowerCase();
    const rows = this.filter === SUGGESTED ? this.suggestions : this.rows.filter(FILTERS[this.filter]);
    return rows.filter(({ name }) => name.toLowerCase().includes(words));
  }

  /** From the open case's place in the whole list, since grading it may have taken it out of the filter. */
  move(step) {
    const listed = this.listed, order = this.filter === SUGGESTED ? listed : this.rows;
    const here = order.findIndex((row) => this.isOpen(row));
    const ahead = step > 0 ? order.slice(here + 1) : order.slice(0, Math.max(0, here)).reverse();
    const row = ahead.find((candidate) => listed.includes(candidate));
    if (row) this.onOpen(row);
  }

  isOpen = (row) => row.id === this.open?.id && (row.slice == null || row.slice === this.open.slice);

  mark(row) {
    this.open = row;
    this.render();
    byId("worklist").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }

  render() {
    const names = Object.keys(FILTERS).filter((name) => !this.blind || name !== "Not assessed");
    const tab = (name, label) => choice(label, "", name === this.filter, () => {
      this.filter = name;
      this.refresh().catch(complain);
    });
    show(byId("filters"),
      names.map((name) => tab(name, `${name} ${this.rows.filter(FILTERS[name]).length}`)),
      !this.blind && tab(SUGGESTED, SUGGESTED));
    const suggested = this.filter === SUGGESTED, listed = this.listed;
    show(byId("worklist"),
      suggested && el("p", {}, "Where the ensemble disagrees most. The option --suggest gives these to label blind."),
      listed.map((row) => el("button",
        { class: "case", title: row.name, "data-id": row.id, "aria-current": this.isOpen(row), onclick: () => this.onOpen(row) },
        el("b", {}, row.name), suggested ? suggestion(row) : progress(row))),
      !listed.length && el("p", {}, "Nothing here."));
  }
}

const suggestion = (row) => [`± ${figure(row.disagreement)}`, row.slice != null && el("small", {}, `Slice ${row.slice}`)];

function progress(row) {
  const part = row.asked ? `${row.graded} of ${row.asked} graded` : "To do";
  return [
    row.score != null && [el("span", {}, figure(row.score)), meter(row.score)],
    el("small", {},
      row.reviewed ? el("span", { class: "done" }, "✓ Reviewed") : el("span", {}, part),
      OUTCOMES[row.outcome] && el("span", {}, OUTCOMES[row.outcome]),
      row.outcome === "not_assessed" && el("span", { class: "attend" }, "Not assessed"),
      row.flagged && el("span", { class: "attend" }, "⚑ Flagged")),
  ];
}
