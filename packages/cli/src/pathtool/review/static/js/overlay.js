// The model's values for each patch, as a wash of colour over the tissue.

import { choice, el } from "./dom.js";

const KINDS = {
  attention: { name: "Attention", colour: [0, 214, 190], hint: "Where the model looked in this slice. It is not risk." },
  probability: { name: "Ambiguity", colour: [0, 214, 190], hint: "From 0 (clear) to 1 (full colour)", full: 1 },
  uncertainty: { name: "Uncertainty", colour: [255, 176, 0], hint: "The members' standard deviation; full colour at 0.25", full: 0.25 },
};
let opacity = 0.3;

export class Overlay {
  constructor(viewer, kinds, onChange) {
    Object.assign(this, { viewer, kinds, onChange, kind: kinds[0], patches: {} });
    this.slider = el("input", {
      type: "range", min: 0, max: 1, step: 0.05, value: opacity, title: "Opacity", "aria-label": "Opacity",
      oninput: ({ target }) => this.layer?.setOpacity((opacity = Number(target.value))),
    });
  }

  get available() {
    return this.patches.row?.length > 0;
  }

  set(patches) {
    this.patches = patches;
    this.draw();
  }

  choose(kind) {
    this.kind = kind;
    this.draw();
    this.onChange();
  }

  draw() {
    this.layer?.remove();
    this.layer = null;
    if (!this.kind || !this.available) return;
    const { row, column, patch_um: side, [this.kind]: values } = this.patches, { colour, full } = KINDS[this.kind];
    const [height, width] = this.viewer.extent.size_um.map((um) => Math.ceil(um / side));
    // Attention is a share, so only its contrast within the slice means anything.
    const [least, top] = full ? [0, full] : [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
    const canvas = el("canvas", { width, height }), pen = canvas.getContext("2d");
    values.forEach((value, i) => {
      pen.fillStyle = `rgb(${colour.join(" ")} / ${Math.min(1, (value - least) / (top - least || 1))})`;
      pen.fillRect(column[i], row[i], 1, 1);
    });
    this.layer = L.imageOverlay(canvas.toDataURL(), [[0, 0], [height * side, width * side]], { opacity });
    this.layer.addTo(this.viewer.map).bringToBack();
  }

  /** Each patch's corners, the most attended first. */
  ranked() {
    const { row, column, patch_um: side, attention } = this.patches;
    return (attention ?? [])
      .map((share, i) => ({ share, bounds: [0, 1].map((n) => [(row[i] + n) * side, (column[i] + n) * side]) }))
      .sort((a, b) => b.share - a.share);
  }

  controls() {
    const buttons = this.kinds.map((kind, i) => {
      const on = this.kind === kind;
      const button = choice(KINDS[kind].name, i ? "" : "O", on, () => this.choose(on ? null : kind), !this.available);
      button.title = this.available ? KINDS[kind].hint : "Nothing was scored here";
      return button;
    });
    this.box ??= el("div", {}, this.slider);
    this.box.querySelectorAll("button").forEach((old) => old.remove());
    this.slider.before(...buttons);
    return this.box;
  }

  get binding() {
    const next = () => this.choose(this.kinds[this.kinds.indexOf(this.kind) + 1] ?? null);
    return { keys: ["O"], does: "Change or hide the overlay", run: next };
  }
}
