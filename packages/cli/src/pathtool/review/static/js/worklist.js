// The lists at the left: the cases, what to label next, and the queue of orders.

import { get } from "./api.js";
import { byId, choice, el, show } from "./dom.js";
import { complain } from "./messages.js";
import { go } from "./navigation.js";
import { reader } from "./reader.js";
import { isGroup, needsAttention, progress, queued, scansOf, suggestion } from "./rows.js";
import { caseTitle, orderState } from "./words.js";

const SCAN_FILTERS = {
  "All": () => true,
  "To do": (scan) => !scan.reviewed,
  "Reviewed": (scan) => scan.reviewed,
  "Flagged": (scan) => scan.flagged,
  "IHC requested": (scan) => scan.outcome === "request",
  "Needs attention": needsAttention,
};
const ORDER_FILTERS = {
  "For you": (order) => orderState(order) !== "on its way",
  "Awaiting": (order) => order.state === "awaiting_approval",
  "Refused": (order) => order.state === "refused",
  "In doubt": (order) => order.resolvable,
  "On its way": (order) => orderState(order) === "on its way",
};
const SUGGESTED = "Label next";
/** Rows are drawn this many at a time, as the list is scrolled. */
const PAGE = 60;

export class Worklist {
  constructor(review) {
    Object.assign(this, { review, cases: [], scans: [], suggestions: [], orders: [], filter: "All", asked: 0, drawn: PAGE });
    byId("search").oninput = () => this.choose(this.filter);
    byId("worklist").onscroll = ({ target }) => {
      if (target.scrollHeight - target.scrollTop > 2 * target.clientHeight) return;
      this.drawn += PAGE;
      this.render();
    };
  }

  async refresh() {
    const turn = ++this.asked;
    const [cases, suggestions] = await Promise.all([get("cases", { reader: reader() }), this.filter === SUGGESTED ? get("suggestions") : []]);
    if (turn !== this.asked && this.cases.length) return;
    for (const found of cases) for (const block of found.blocks) for (const scan of block.scans) Object.assign(scan, { case: found, block });
    Object.assign(this, { cases, suggestions, scans: cases.flatMap(scansOf) });
    this.render();
  }

  async refreshOrders() {
    if (!this.review.orders) return;
    this.orders = (await get("orders")).map((order) => ({ ...order, id: order.evidence, order: order.id }));
    this.render();
  }

  find = (id) => this.scans.find((scan) => scan.id === id) ?? this.cases.find((found) => found.id === id);

  choose(filter) {
    const asks = filter === SUGGESTED && this.filter !== SUGGESTED;
    Object.assign(this, { filter, drawn: PAGE });
    byId("worklist").scrollTop = 0;
    this.render();
    if (asks) this.refresh().catch(complain);
  }

  get ofOrders() {
    return this.filter in ORDER_FILTERS;
  }

  /** The tab's rows, whatever the filter. */
  get rows() {
    return this.ofOrders ? this.orders : this.filter === SUGGESTED ? this.suggestions : this.scans;
  }

  get listed() {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const facts = (row) => (row.order ? [row.order, row.patient, row.case, row.block, row.slide] : [row.name, row.case?.patient, row.case?.name, row.block?.name]);
    const matches = (row) => words.every((word) => facts(row).join("\n").toLowerCase().includes(word));
    return this.rows.filter(SCAN_FILTERS[this.filter] ?? ORDER_FILTERS[this.filter] ?? Boolean).filter(matches);
  }

  /** From the open row's place among all the rows, since grading it may have taken it out of the filter. */
  move(step) {
    const listed = new Set(this.listed), { rows } = this, inCase = rows.findIndex((row) => row.case?.id && row.case.id === this.open?.id);
    const here = inCase < 0 ? rows.findIndex(this.isOpen) : inCase - (step > 0);
    const ahead = step > 0 ? rows.slice(here + 1) : rows.slice(0, Math.max(0, here)).reverse();
    const row = ahead.find((candidate) => listed.has(candidate));
    if (row) go(row);
  }

  isOpen = (row) => row.id === this.open?.id && (row.slice == null || row.slice === this.open.slice);

  mark(target) {
    this.open = target;
    this.render();
    byId("worklist").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }

  render() {
    const waiting = this.orders.filter(ORDER_FILTERS["For you"]).length;
    document.title = `${waiting ? `(${waiting}) ` : ""}${this.review.folder} · pathtool review`;
    show(byId("tabs"), this.review.orders && [
      choice("Cases", "", !this.ofOrders, () => this.choose("All")),
      choice(["Orders ", el("span", { class: waiting ? "tag" : "soft" }, waiting)], "", this.ofOrders, () => this.choose("For you")),
    ]);
    show(byId("filters"), this.filters());
    const listed = this.listed, here = listed.findIndex(this.isOpen);
    // The open row is always drawn. Far down a long list, those well above it are left to a button.
    const first = here < this.drawn ? 0 : here - PAGE / 2, drawn = listed.slice(first, first + this.drawn);
    const reveal = () => Object.assign(this, { drawn: here + PAGE }).mark(this.open);
    show(byId("worklist"),
      this.filter === SUGGESTED && el("p", {}, "Where the ensemble disagrees most. The option --suggest gives these to label blind."),
      first > 0 && el("button", { class: "row", onclick: reveal }, `Show the ${first} above`),
      drawn.map((row, i) => (this.ofOrders ? this.row(row, queued(row)) : row.case ? this.scanRow(row, drawn[i - 1]) : this.row(row, suggestion(row)))),
      !listed.length && el("p", {}, this.ofOrders ? "No order is here." : "Nothing here."));
  }

  /** A filter that would find nothing is offered only while it is chosen, or if it is one of the first four. */
  filters() {
    const [filters, rows] = this.ofOrders ? [ORDER_FILTERS, this.orders] : [SCAN_FILTERS, this.scans];
    const tab = (name, label) => choice(label, "", name === this.filter, () => this.choose(name));
    return [
      Object.entries(filters).map(([name, test], i) => {
        const number = rows.filter(test).length;
        return (number > 0 || i < 4 || name === this.filter) && tab(name, `${name} ${number}`);
      }),
      !this.ofOrders && this.scans.some((scan) => scan.score != null) && tab(SUGGESTED, SUGGESTED),
    ];
  }

  row(target, content, kind = "row") {
    return el("button", { class: kind, title: target.name, "data-id": target.id, "aria-current": this.isOpen(target), onclick: () => go(target) }, content);
  }

  scanRow(scan, above) {
    const { case: found, block } = scan, grouped = isGroup(found);
    const heading = [el("b", {}, caseTitle(found)), found.name && el("small", {}, found.patient)];
    return [
      grouped && found !== above?.case && this.row(found, heading, "case"),
      grouped && block.name && block !== above?.block && el("h3", {}, `Block ${block.name}`),
      this.row(scan, [el("b", {}, scan.name), progress(scan)], grouped ? "row within" : "row"),
    ];
  }
}
