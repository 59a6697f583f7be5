// The model's values for each patch, as a wash of colour over the tissue.

import { choice, el } from "./dom.js";

const KINDS = {
  attention: { name: "Attention", colour: [0, 214, 190], hint: "Where the model looked in this slice. It is not risk." },
  probability: { name: "Ambiguity", colour: [0, 214, 190], hint: "From 0 (clear) to 1 (full colour)", full: 1 },
  uncertainty: { name: "Uncertainty", colour: [255, 176, 0], hint: "The members' standard deviation; full colour at 0.25", full: 0.25 },
};
/** Each piece of a slide has a grid of its own, so a patch is placed to an eighth of its side. */
const FINEST = 8, MOST_PX = 4096;
let opacity = 0.3;

export class Overlay {
  constructor(viewer, kinds, onChange) {
    Object.assign(this, { viewer, kinds, onChange, kind: kinds[0], patches: {}, canvas: el("canvas", { class: "wash" }) });
    // A canvas changes in the same frame as the slice. An image would come a moment later, and flicker.
    this.layer = L.svgOverlay(this.canvas, viewer.bounds, { opacity });
  }

  get available() {
    return this.patches.x_um?.length > 0;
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
    if (!this.kind || !this.available) return void this.layer.remove();
    const { y_um: ys, x_um: xs, patch_um: side, [this.kind]: values } = this.patches, { colour, full } = KINDS[this.kind];
    const size = this.viewer.extent.size_um, px = Math.max(1, Math.min(FINEST, Math.floor((MOST_PX * side) / Math.max(...size))));
    const [height, width] = size.map((um) => Math.ceil((um * px) / side)), edge = (um) => Math.round((um / side - 0.5) * px);
    // Attention is a share, so only its contrast within the slice means anything.
    const [least, top] = full ? [0, full] : [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
    const pen = Object.assign(this.canvas, { width, height }).getContext("2d");
    values.forEach((value, i) => {
      pen.fillStyle = `rgb(${colour.join(" ")} / ${Math.min(1, (value - least) / (top - least || 1))})`;
      pen.fillRect(edge(xs[i]), edge(ys[i]), px, px);
    });
    this.layer.setBounds(L.latLngBounds([0, 0], [(height * side) / px, (width * side) / px])).addTo(this.viewer.map).bringToBack();
  }

  /** Each patch's centre and corners, the most attended first. */
  ranked() {
    const { y_um: ys, x_um: xs, patch_um: side, attention } = this.patches;
    return (attention ?? [])
      .map((share, i) => ({ share, y: ys[i], x: xs[i], side, bounds: [-0.5, 0.5].map((n) => [ys[i] + n * side, xs[i] + n * side]) }))
      .sort((a, b) => b.share - a.share);
  }

  controls() {
    const buttons = this.kinds.map((kind, i) => {
      const on = this.kind === kind;
      const button = choice(KINDS[kind].name, i ? "" : "O", on, () => this.choose(on ? null : kind), !this.available);
      button.title = this.available ? KINDS[kind].hint : "Nothing was scored here";
      return button;
    });
    return el("div", {}, buttons, el("input", {
      type: "range", min: 0, max: 1, step: 0.05, value: opacity, title: "Opacity", "aria-label": "Opacity",
      oninput: ({ target }) => this.layer.setOpacity((opacity = Number(target.value))),
    }));
  }

  get binding() {
    const next = () => this.choose(this.kinds[this.kinds.indexOf(this.kind) + 1] ?? null);
    return { keys: ["O"], does: "Change or hide the overlay", run: next };
  }
}
