// A slide: does it need IHC, and for which foci?

import { get } from "./api.js";
import { byId, choice, el, finding, meter, section } from "./dom.js";
import { Foci } from "./foci.js";
import { complain, toast, veil } from "./messages.js";
import { Orders } from "./orders.js";
import { Overlay } from "./overlay.js";
import { ScanView } from "./scan.js";
import { area, capital, figure, OUTCOMES } from "./words.js";

const GRADES = ["No IHC", "Needs IHC"];
const UNSEEN = { color: "#b87400", weight: 2, dashArray: "5 5", fill: false, interactive: false };

export class SlideView extends ScanView {
  start() {
    this.openViewer();
    this.unseen = (this.model?.unseen ?? []).map((part) => ({ ...part, shape: this.viewer?.shape(part.outline, UNSEEN).addTo(this.viewer.map) }));
    this.foci = new Foci(this);
    if (this.review.orders) this.orders = new Orders(this);
    this.decided = { no_request: "0", request: "1" }[this.model?.outcome];
    if (this.viewer && this.model) {
      this.overlay = new Overlay(this.viewer, ["probability", "uncertainty"], () => this.render());
      get(`${this.path}/patches/0`).then((patches) => {
        if (!this.closed) this.overlay.set(patches);
        this.render();
      }, complain);
    }
    this.viewer?.show(`${this.path}/tiles/0`, this.lost).then(() => {
      this.visible = true;
      veil();
      this.render();
    }, this.lost);
    this.orders?.refresh();
    this.render();
  }

  grade(value) {
    if (!this.visible) return toast("Not saved: the slide is not on the screen.", true);
    this.record({ kind: "grade", value }, value === null ? "Decision removed" : GRADES[value]);
  }

  render() {
    if (this.closed) return;
    super.render();
    this.foci.draw();
    const size = this.page.extent?.measured && this.page.extent.size_um.map((um) => (um / 1000).toFixed(1));
    byId("place").textContent = size ? `${size[1]} × ${size[0]} mm` : "";
  }

  tools() {
    return this.overlay ? [this.overlay.controls()] : [];
  }

  opinion = (grade) => GRADES[grade] + (this.decided ? (grade === this.decided ? ", agrees" : ", disagrees") : "");

  sections() {
    const { model } = this, mine = this.mine("grade", "");
    return [
      model && section("The tool", "", el("p", { class: "headline" }, OUTCOMES[model.outcome]),
        this.decided && [
          meter(model.score, model.threshold),
          el("small", {}, `Score ${figure(model.score)} · threshold ${figure(model.threshold)}`),
        ]),
      section("Your decision", "",
        el("div", { class: "choices" }, GRADES.map((name, number) => {
          const key = String(number);
          return choice(name, key, mine === key, () => this.grade(key), !this.visible);
        })),
        this.whoSaid("grade", "", this.opinion, () => this.grade(null)),
        this.orders && el("small", {}, "This changes no order.")),
      this.orders?.section(),
      this.unseen.length && section("Unseen by the tool", "", this.unseen.map(({ words, remedy, mm2, shape }) =>
        finding({ title: capital(words), value: area(mm2), note: remedy, onclick: () => shape && this.viewer.goTo(shape.getBounds()) }))),
      this.foci.section(),
    ];
  }

  get bindings() {
    const agree = (key) => this.grade(key === "A" ? this.decided : String(1 - this.decided));
    return [
      ...GRADES.map((does, number) => ({ keys: [String(number)], does, run: (key) => this.grade(key) })),
      this.decided && { keys: ["A", "D"], does: "Agree or disagree with the tool", run: agree },
      { keys: ["Backspace"], does: "Remove your decision", run: () => this.grade(null) },
      ...this.foci.bindings,
      this.overlay?.binding,
      ...super.bindings,
    ].filter(Boolean);
  }

  close() {
    this.closed = true;
    this.foci.stopDrawing();
    super.close();
  }
}
