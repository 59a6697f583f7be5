// A case: its slides side by side under their ranked blocks, or a patient's biopsies, and whatever needs a person.

import { get } from "./api.js";
import { Core } from "./core.js";
import { byId, el, finding, link, meter, section, show } from "./dom.js";
import { complain, veil } from "./messages.js";
import { go } from "./navigation.js";
import { progress, scansOf } from "./rows.js";
import { area, capital, count, figure, joined, orderState, OUTCOMES } from "./words.js";

const blockTitle = (block) => (block.name ? `Block ${block.name}` : "No block given");

export class CaseView {
  /** `find` gives the case as the worklist has it now. */
  constructor(review, find) {
    Object.assign(this, { review, find, blockOrders: new Map(), cores: new Map(), pictureless: new Set(), bindings: [] });
  }

  start() {
    byId("sheet").hidden = false;
    veil();
    this.render();
    this.refresh().catch(complain);
  }

  async refresh() {
    if (!this.review.orders) return;
    const scans = this.find()?.blocks.map((block) => [block.name, block.scans[0].id]) ?? [];
    this.blockOrders = new Map(await Promise.all(scans.map(async ([name, id]) => [name, await get(`scans/${id}/orders`)])));
    this.render();
  }

  render() {
    const found = this.find();
    if (this.closed || !found) return;
    const named = found.blocks.some(({ name }) => name), scans = scansOf(found);
    byId("place").textContent = joined(found.name && found.patient && `Patient ${found.patient}`,
      named && count(found.blocks.length, "block"), found.of_slides ? count(scans.length, "slide") : count(scans.length, "biopsy", "biopsies"));
    show(byId("sheet"), found.blocks.map((block) => el("section", { class: found.of_slides ? "slides" : "biopsies" },
      named && el("h2", {}, blockTitle(block), el("small", {}, this.summary(block))),
      el("div", {}, block.scans.map((scan) => this.card(scan, found.of_slides))))));
    show(byId("panel"), this.verdict(found, scans), this.attention(scans), named && found.blocks.some(({ score }) => score != null) && this.ranking(found));
    if (!found.of_slides && !this.review.blind) scans.forEach((scan) => this.drawCore(scan));
  }

  summary = (block) => joined(OUTCOMES[block.outcome], ...(this.blockOrders.get(block.name) ?? []).map((order) => `order ${orderState(order)}`));

  card(scan, isSlide) {
    const missing = () => this.pictureless.add(scan.id) && this.render();
    return el("article", { "data-id": scan.id },
      el("button", { class: "card", title: scan.name, onclick: () => go({ id: scan.id }) },
        el("span", { class: "picture" }, this.pictureless.has(scan.id)
          ? capital(scan.obstacle || "no picture")
          : el("img", { src: `api/scans/${scan.id}/whole.jpg`, alt: "", loading: "lazy", onerror: missing })),
        el("b", {}, joined(scan.level && `Level ${scan.level}`, scan.name)), progress(scan)),
      !isSlide && el("div", { class: "strip", "data-core": scan.id, hidden: !this.cores.get(scan.id)?.core }));
  }

  async drawCore({ id }) {
    if (!this.cores.has(id)) {
      this.cores.set(id, {});
      this.cores.set(id, { core: await get(`scans/${id}/core`).catch(complain) });
    }
    const kept = this.cores.get(id), holder = byId("sheet").querySelector(`[data-core="${id}"]`);
    if (this.closed || !kept.core || !holder) return;
    kept.drawn?.close();
    kept.drawn = new Core(holder, kept.core, (slice, spot) => go({ id, slice, spot }));
    kept.drawn.draw();
  }

  verdict({ outcome, score }, scans) {
    const words = outcome === "scored" ? `Highest risk ${figure(score)}` : OUTCOMES[outcome];
    const unjudged = scans.filter((scan) => scan.outcome === "not_assessed").length;
    const caution = unjudged > 0 && `${unjudged} of ${scans.length} not assessed`;
    return words && section("The tool", "", el("p", { class: "headline" }, words), caution && el("small", { class: "attend" }, caution));
  }

  attention(scans) {
    const told = scans.map((scan) => [scan, [
      ...scan.notices,
      ...(scan.unseen ?? []).map(([cause, remedy, mm2]) => `Unseen: ${area(mm2)} is ${cause}. ${remedy}`),
    ]]).filter(([, notices]) => notices.length);
    return told.length > 0 && section("Needs attention", "", told.map(([scan, notices]) =>
      el("p", {}, link(scan.name, () => go({ id: scan.id })), notices.map((text) => el("small", { class: "told" }, text)))));
  }

  ranking({ blocks }) {
    return section("Blocks, ranked", "", blocks.map((block, rank) => finding({
      title: `${rank + 1} · ${blockTitle(block)}`, value: block.score != null && figure(block.score), bar: block.score != null && meter(block.score),
      note: this.summary(block), onclick: () => go({ id: block.scans[0].id }),
    })));
  }

  close() {
    this.closed = true;
    this.cores.forEach(({ drawn }) => drawn?.close());
    byId("sheet").hidden = true;
    byId("sheet").replaceChildren();
  }
}
