// A volume: moving through depth, and grading slices.

import { get, post } from "./api.js";
import { Core } from "./core.js";
import { byId, choice, el, finding, meter, section } from "./dom.js";
import { complain, toast, veil } from "./messages.js";
import { Overlay } from "./overlay.js";
import { Profile } from "./profile.js";
import { ScanView } from "./scan.js";
import { figure, micrometres } from "./words.js";

const WHEEL_STEP = 50, TOP_PATCHES = 5;
const STEPS = { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10 };

export class VolumeView extends ScanView {
  start({ slice, spot }) {
    const { extent, to_label: asked, conventional } = this.page, scores = this.model?.profile;
    this.chosen = (this.model?.chosen ?? []).map((section) => section.slice);
    this.risks = new Map(scores?.slice.map((number, i) => [number, scores.risk[i]]));
    this.stepUm = extent?.step_um ?? (scores?.depth_um.at(-1) - scores?.depth_um[0]) / (scores?.slice.at(-1) - scores?.slice[0]);
    this.last = extent ? extent.slices - 1 : scores?.slice.at(-1);
    if (this.stepUm) this.profile = new Profile(this.last, this.stepUm, scores, (picked) => this.goTo(picked));
    byId("core").hidden = !scores;  // It takes its room now, before the image is fitted to what is left.
    this.openViewer((event) => this.wheel(event));
    if (this.viewer && scores) this.overlay = new Overlay(this.viewer, ["attention"], () => this.render());
    const ungraded = asked.find((number) => !this.mine("grade", number));
    this.goTo(slice ?? ungraded ?? asked[0] ?? this.chosen[0] ?? conventional[conventional.length >> 1] ?? 0, spot);
    if (scores) get(`${this.path}/core`).then((core) => this.closed || this.showCore(core), complain);
    this.render();
  }

  showCore(core) {
    byId("core").hidden = !core;
    if (!core) return;
    this.core = new Core(byId("core"), core, (slice, spot) => this.goTo(slice, spot));
    this.viewer?.map.on("move", () => this.drawCore());
    this.drawCore();
  }

  drawCore() {
    const seen = this.viewer?.map.getBounds(), along = this.core?.core.axis === "x" ? "lng" : "lat";
    this.core?.draw(seen && { slice: this.wanted, from: seen.getSouthWest()[along], to: seen.getNorthEast()[along] });
  }

  /** The most attended patch at that spot along the core, or else the middle of the section there. */
  look({ axis, um }) {
    const patch = this.overlay.ranked().find((one) => Math.abs(one[axis] - um) <= one.side / 2), [height, width] = this.page.extent.size_um;
    const half = Math.min(height, width) / 2, [y, x] = axis === "x" ? [half, um] : [um, half];
    this.viewer.goTo(patch?.bounds ?? [[y - half, x - half], [y + half, x + half]]);
  }

  /** One slice is on its way at a time. Those passed meanwhile are skipped, so the image keeps up with the wheel. */
  async goTo(slice, spot) {
    if (!this.viewer) return;
    this.spot = spot;
    const { stored, problem } = this.page, nearest = (a, b) => (Math.abs(b - slice) < Math.abs(a - slice) ? b : a);
    this.wanted = problem ? stored.reduce(nearest) : Math.min(this.last, Math.max(0, slice));
    this.drawProfile();
    if (this.loading) return;
    this.loading = true;
    if (this.wanted !== this.shown || !this.visible) await this.load(this.wanted);
    while (!this.closed && this.wanted !== this.shown) await this.load(this.wanted);
    this.loading = false;
    if (this.spot && !this.closed) this.look(this.spot);
  }

  async load(slice) {
    veil(`Reading slice ${slice}…`, true);
    try {
      const scored = this.overlay && get(`${this.path}/patches/${slice}`);
      const shown = this.viewer.show(`${this.path}/${this.page.problem ? "stored" : "tiles"}/${slice}`, this.lost, scored);
      const [image, patches] = await Promise.allSettled([shown, scored]);
      if (this.closed) return;
      Object.assign(this, { shown: slice, visible: true, patch: -1 });
      this.marker?.remove();
      this.overlay?.set(patches.value ?? {});
      if (image.reason) throw image.reason;
      if (patches.reason) toast(patches.reason.message, true);
      veil();
      this.render();
      byId("map").dataset.slice = slice;
      if (!this.page.problem) post(`${this.path}/shown/${slice}`).catch(() => {});
    } catch (error) {
      this.lost(error);
    }
  }

  step(count) {
    const beyond = this.page.stored.filter((slice) => (slice - this.wanted) * count > 0).sort((a, b) => (a - b) * count);
    this.goTo(beyond[0] ?? this.wanted + count);
  }

  /** A notch of a wheel is one slice; a touchpad's many small moves add up to one. */
  wheel(event) {
    this.turned = (this.turned ?? 0) + (event.deltaY || event.deltaX) * (event.deltaMode ? WHEEL_STEP : 1);
    if (Math.abs(this.turned) < WHEEL_STEP) return;
    this.step(Math.sign(this.turned) * (event.shiftKey ? 10 : 1));
    this.turned = 0;
  }

  nextOf = (slices) => slices.length && this.goTo(slices[(slices.indexOf(this.wanted) + 1) % slices.length]);

  nextPatch = () => {
    const best = this.overlay.ranked().slice(0, TOP_PATCHES);
    if (!best.length) return;
    const { bounds, share } = best[(this.patch = (this.patch + 1) % best.length)];
    this.marker?.remove();
    this.marker = L.rectangle(bounds, { color: "#17131f", weight: 2, fill: false, interactive: false })
      .bindTooltip(`Patch ${this.patch + 1} · ${Math.round(100 * share)}% of the attention`, {
        permanent: true, direction: "top",
      }).addTo(this.viewer.map).openTooltip([bounds[0][0], (bounds[0][1] + bounds[1][1]) / 2]);
    this.viewer.goTo(bounds);
  };

  get gradable() {
    return this.visible && !this.page.problem;
  }

  gradeName = (grade) => (this.review.grades.join() === "0,1" ? ["Low risk", "High risk"][grade] ?? grade : grade);
  gradeKey = (grade) => (this.review.grades.every((g) => /^\d$/.test(g)) ? grade : String(this.review.grades.indexOf(grade) + 1));

  grade(value) {
    if (this.page.problem) return toast("Not saved: a grade needs the volume itself.", true);
    if (!this.gradable || this.wanted !== this.shown) return toast("Not saved: the slice is not on the screen.", true);
    const done = `Slice ${this.shown}: ${value === null ? "grade removed" : this.gradeName(value)}`;
    this.record({ kind: "grade", slice: this.shown, value }, done);
  }

  verdict = (value) => this.record({ kind: "verdict", value }, value ? `You ${value} with the chosen sections` : "Your opinion is removed");

  drawProfile() {
    const graded = this.entries("grade").map((entry) => Number(entry.subject));
    const numbered = this.chosen.length ? this.chosen : this.page.to_label;
    this.profile?.draw({ current: this.wanted, numbered, conventional: this.page.conventional, graded });
    this.drawCore();
  }

  render() {
    if (this.closed) return;
    super.render();
    this.drawProfile();
    if (this.shown == null) return;
    const risk = this.risks.size ? ` · risk ${figure(this.risks.get(this.shown))}` : "";
    byId("place").textContent = `Slice ${this.shown} of 0–${this.last} · ${micrometres(this.shown * this.stepUm)} deep${risk}`;
  }

  tools() {
    return this.overlay ? [this.overlay.controls(), choice("Top patch", "T", false, this.nextPatch, !this.overlay.available)] : [];
  }

  row(slice, more) {
    const risk = this.risks.get(slice), grade = this.mine("grade", slice);
    return finding({
      title: this.stepUm ? micrometres(slice * this.stepUm) : `Slice ${slice}`,
      value: this.risks.size ? figure(risk) : `slice ${slice}`,
      note: grade && el("span", { class: "done" }, `✓ ${this.gradeName(grade)}`),
      current: slice === this.shown, onclick: () => this.goTo(slice), ...more,
    });
  }

  sections() {
    const { to_label: asked } = this.page, slice = this.shown ?? -1, verdict = this.mine("verdict");
    const chosen = this.model?.chosen?.map((found, rank) => this.row(found.slice, {
      title: `${rank + 1} · ${micrometres(found.depth_um)}${found.grazing ? " · grazing" : ""}`, bar: meter(found.risk),
      picture: found.stored && `${this.path}/findings/${rank}.jpg`,
    }));
    return [
      section(slice < 0 ? "Your grade" : `Your grade for slice ${slice}`, "",
        el("div", { class: "choices" }, this.review.grades.map((grade) =>
          choice(this.gradeName(grade), this.gradeKey(grade), this.mine("grade", slice) === grade, () => this.grade(grade), !this.gradable))),
        this.whoSaid("grade", slice, this.gradeName, () => this.grade(null))),
      asked.length && section("To label", "L", asked.map((number) => this.row(number))),
      chosen?.length && section("Chosen sections", "C", chosen,
        el("div", { class: "choices" },
          choice("Agree", "A", verdict === "agree", () => this.verdict("agree")),
          choice("Disagree", "D", verdict === "disagree", () => this.verdict("disagree"))),
        this.whoSaid("verdict", "", (value) => `${value}s`, () => this.verdict(null))),
      !asked.length && this.page.conventional.length && section("Evenly spaced", "E", this.page.conventional.map((number) => this.row(number))),
    ];
  }

  get bindings() {
    const { grades } = this.review, { to_label: asked } = this.page;
    return [
      { keys: Object.keys(STEPS), does: "Move through depth", repeats: true, run: (key) => this.step(STEPS[key]) },
      { keys: ["Wheel"], does: "Move through depth; ten slices with Shift; zoom with Ctrl" },
      ...grades.map((grade) => ({ keys: [this.gradeKey(grade)], does: this.gradeName(grade), run: () => this.grade(grade) })),
      { keys: ["Backspace"], does: "Remove your grade", run: () => this.grade(null) },
      asked.length && { keys: ["L"], does: "Next slice to label", run: () => this.nextOf(asked) },
      this.chosen.length && { keys: ["C"], does: "Next chosen section", run: () => this.nextOf(this.chosen) },
      this.chosen.length && { keys: ["A", "D"], does: "Agree or disagree with the choice", run: (key) => this.verdict(key === "A" ? "agree" : "disagree") },
      { keys: ["E"], does: "Next evenly spaced section", run: () => this.nextOf(this.page.conventional) },
      this.overlay && { keys: ["T"], does: "Next top patch", run: this.nextPatch },
      this.overlay?.binding,
      ...super.bindings,
    ].filter(Boolean);
  }

  close() {
    super.close();
    this.profile?.close();
    this.core?.close();
    Object.assign(byId("core"), { hidden: true, onclick: null }).replaceChildren();
    delete byId("map").dataset.slice;
  }
}
