// The strip under the image: risk against depth, or depth alone in a blind review. Click or drag it to move.

import { byId, svg } from "./dom.js";
import { micrometres, ticks } from "./words.js";

const LEFT = 62, RIGHT = 24, TOP = 46, BOTTOM = 26;

export class Profile {
  constructor(lastSlice, stepUm, scores, onPick) {
    Object.assign(this, { lastSlice, stepUm, scores, holder: byId("profile") });
    Object.assign(this.holder, { hidden: false, className: scores ? "strip" : "strip plain" });
    const pick = (event) => {
      const share = (event.clientX - this.holder.getBoundingClientRect().left - LEFT) / this.width;
      onPick(Math.round(share * lastSlice));
    };
    this.holder.onpointerdown = (event) => {
      this.holder.setPointerCapture(event.pointerId);
      pick(event);
    };
    this.holder.onpointermove = (event) => this.holder.hasPointerCapture(event.pointerId) && pick(event);
    this.resizing = new ResizeObserver(() => this.marks && this.draw(this.marks));
    this.resizing.observe(this.holder);
  }

  x = (slice) => LEFT + (this.width * slice) / Math.max(1, this.lastSlice);
  y = (risk) => TOP + this.height * (1 - Math.min(1, Math.max(0, risk)));
  upright = (slice, kind) => svg("line", { class: kind, x1: this.x(slice), x2: this.x(slice), y1: TOP - 4, y2: this.y(0) });

  draw(marks) {
    const { current, numbered, conventional, graded } = (this.marks = marks);
    this.width = this.holder.clientWidth - LEFT - RIGHT;
    this.height = this.holder.clientHeight - TOP - BOTTOM;
    this.holder.replaceChildren(svg("svg", { role: "img", "aria-label": "Depth" },
      this.axes(),
      this.scores && this.curve(),
      conventional.map((slice) => this.upright(slice, "even")),
      current != null && this.upright(current, "cursor"),
      graded.map((slice) => svg("circle", { class: "graded", cx: this.x(slice), cy: this.y(0), r: 4.5 })),
      numbered.map((slice, i) => [
        svg("circle", { class: "badge", cx: this.x(slice), cy: TOP - 11, r: 8.5 }),
        svg("text", { class: "rank", x: this.x(slice), y: TOP - 7 }, String(i + 1)),
      ]),
      this.legend(conventional)));
  }

  axes() {
    const depths = ticks(Math.max(1, this.lastSlice * this.stepUm), 8);
    return [
      (this.scores ? [0, 0.5, 1] : [0]).map((risk) => [
        svg("line", { class: "grid", x1: LEFT, x2: LEFT + this.width, y1: this.y(risk), y2: this.y(risk) }),
        this.scores && svg("text", { x: LEFT - 20, y: this.y(risk) + 4 }, risk.toFixed(1)),
      ]),
      depths.map((um) => svg("text", { x: this.x(um / this.stepUm), y: this.y(0) + 18 }, micrometres(um))),
    ];
  }

  /** A line joins neighbouring slices only, and a dot stands for one alone: no risk is drawn where none was scored. */
  curve() {
    const { slice, risk, spread } = this.scores, runs = [];
    risk.forEach((value, i) => {
      if (value == null) return;
      if (risk[i - 1] == null) runs.push([]);
      runs.at(-1).push(i);
    });
    const points = (run, value) => run.map((i) => `${this.x(slice[i])},${this.y(value(i))}`).join(" ");
    const between = (run, upper, lower) => `${points(run, upper)} ${points([...run].reverse(), lower)}`;
    return runs.map((run) => run.length === 1
      ? svg("circle", { class: "scored", cx: this.x(slice[run[0]]), cy: this.y(risk[run[0]]), r: 2.5 })
      : [
        svg("polygon", { class: "area", points: between(run, (i) => risk[i], () => 0) }),
        svg("polygon", { class: "spread", points: between(run, (i) => risk[i] + spread[i], (i) => risk[i] - spread[i]) }),
        svg("polyline", { class: "risk", points: points(run, (i) => risk[i]) }),
      ]);
  }

  legend(conventional) {
    const scored = this.scores?.risk.filter((risk) => risk != null).length;
    const item = (sign, kind, words) => [svg("tspan", { dx: 18, class: kind }, sign), ` ${words}`];
    return svg("text", { class: "key", x: 16, y: 18 },
      svg("tspan", { class: "strong" }, this.scores ? "Risk through depth" : "Depth"),
      this.scores && item("━", "pink", `${scored} of ${this.scores.risk.length} slices scored, with the ensemble's spread`),
      conventional.length > 0 && item("┆", "", "evenly spaced sections"),
      item("●", "graded", "graded"));
  }

  close() {
    this.resizing.disconnect();
    this.holder.hidden = true;
  }
}
