// How a scan and an order look in a list.

import { el, meter } from "./dom.js";
import { ago, capital, figure, joined, orderState, OUTCOMES } from "./words.js";

export const scansOf = (found) => found.blocks.flatMap((block) => block.scans);
export const isGroup = (found) => Boolean(found.name || found.patient);
export const needsAttention = (scan) => scan.outcome === "not_assessed" || scan.notices.length > 0;

export function progress(scan) {
  const part = scan.asked ? `${scan.graded} of ${scan.asked} graded` : "To do", unjudged = scan.outcome === "not_assessed";
  const state = scan.obstacle ? capital(scan.obstacle) : OUTCOMES[scan.outcome];
  return [
    scan.score != null && [el("span", {}, figure(scan.score)), meter(scan.score)],
    el("small", {},
      scan.reviewed ? el("span", { class: "done" }, "✓ Reviewed") : !scan.obstacle && el("span", {}, part),
      state && el("span", { class: unjudged && "attend" }, state),
      !unjudged && needsAttention(scan) && el("span", { class: "attend" }, "Warning"),
      scan.flagged && el("span", { class: "attend" }, "⚑ Flagged")),
  ];
}

export const suggestion = (row) =>
  [el("b", {}, row.name), el("span", {}, `± ${figure(row.disagreement)}`), row.slice != null && el("small", {}, `Slice ${row.slice}`)];

export const queued = (order) => [
  el("b", {}, joined(order.case, order.block)), el("span", { class: "soft" }, ago(order.created_at)),
  el("small", {}, el("span", { class: order.state === "awaiting_approval" ? "plain" : "attend" }, capital(orderState(order))),
    el("span", {}, `${order.panel} · patient ${order.patient}`)),
  el("small", {}, order.why),
];
