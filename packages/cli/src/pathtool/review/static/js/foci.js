// A slide's foci: the model's, and the reader's own. They are accepted, rejected, drawn and given a reason.

import { choice, el, finding, meter, section } from "./dom.js";
import { drawOutlines } from "./drawing.js";
import { toast } from "./messages.js";
import { figure, joined } from "./words.js";

const STYLES = {
  open: { color: "#17131f" },
  accepted: { color: "#008a3e" },
  rejected: { color: "#6d6680", dashArray: "3 7" },
  saving: { color: "#008a3e", dashArray: "3 7" },
  "not saved": { color: "#b3122f", dashArray: "3 7" },
};

export class Foci {
  constructor(view) {
    Object.assign(this, { view, strokes: new Map() });
    this.outlines = view.viewer && L.layerGroup().addTo(view.viewer.map);
  }

  get all() {
    const { model, path, viewer, entries, mine, unsaved } = this.view;
    const foci = (model?.foci ?? []).map((focus, rank) =>
      ({ ...focus, title: `Focus ${rank + 1}`, picture: viewer && `${path}/findings/${rank}.jpg` }));
    const others = new Map(entries("focus").map(({ subject, value }) => [subject, { outline: value.outline }]));
    // A stroke stays on the screen until it is on the disk, or the reader discards it.
    for (const [id, { outline, sent }] of this.strokes) {
      if (!others.has(id) && (!sent || unsaved("focus", id))) others.set(id, { outline, state: sent ? "not saved" : "saving" });
    }
    foci.forEach(({ id }) => others.delete(id));
    foci.push(...[...others].map(([id, focus], i) => ({ id, ...focus, title: `Marked ${i + 1}`, own: true })));
    return foci.map((focus) => ({ ...focus, ...mine("focus", focus.id) }));
  }

  get selected() {
    return this.all.find(({ id }) => id === this.selectedId);
  }

  select(focus, move = true) {
    this.selectedId = focus?.id;
    if (focus && move && this.outlines) this.view.viewer.goTo(this.view.viewer.shape(focus.outline).getBounds());
    this.view.render();
  }

  next = () => this.select(this.all[(this.all.findIndex(({ id }) => id === this.selectedId) + 1) % this.all.length]);

  judge(value, reason = this.selected?.reason) {
    const focus = this.selected;
    if (!focus) return toast("Choose a focus first.");
    const points = this.strokes.get(focus.id)?.outline.coordinates[0];
    const entry = { kind: "focus", focus: focus.id, value, reason: value === "accepted" ? reason : null, points };
    this.view.record(entry, `${focus.title}: ${value ?? "removed"}${entry.reason ? `, reason ${entry.reason}` : ""}`);
  }

  reject = () => this.judge(this.selected?.own && this.selected.state ? null : "rejected");

  add = async (places) => {
    const [down, across] = this.view.page.extent.pixel_um, tenth = (px) => Math.round(10 * px) / 10;
    const id = (this.selectedId = `drawn-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`);
    const points = places.map(({ lat, lng }) => [tenth(lng / across), tenth(lat / down)]);
    const stroke = { outline: { type: "Polygon", coordinates: [points] } };
    this.strokes.set(id, stroke);
    this.view.render();
    await this.view.record({ kind: "focus", focus: id, value: "accepted", points }, "Focus marked");
    stroke.sent = true;
    this.view.render();
  };

  stopDrawing = () => {
    this.stop?.();
    this.stop = null;
    this.view.render();
  };

  toggleDrawing = () => {
    if (this.stop || !this.view.visible) return this.stopDrawing();
    this.stop = drawOutlines(this.view.viewer.map, this.add);
    toast("Hold the button down, and draw round each focus. Escape stops.");
    this.view.render();
  };

  draw() {
    this.outlines?.clearLayers();
    for (const focus of this.outlines ? this.all : []) {
      const style = { ...STYLES[focus.state ?? "open"], weight: focus.id === this.selectedId ? 4 : 2, fillOpacity: 0 };
      this.view.viewer.shape(focus.outline, style).on("click", () => this.stop || this.select(focus, false)).addTo(this.outlines);
    }
  }

  controls(focus) {
    const choose = ({ target }) => {
      target.blur();
      this.judge("accepted", Number(target.value) || null);
    };
    return [
      el("div", { class: "choices" },
        choice("Accept", "Y", focus.state === "accepted", () => this.judge("accepted")),
        choice(focus.own && focus.state ? "Remove" : "Reject", "X", focus.state === "rejected", this.reject)),
      el("select", { "aria-label": "Reason", onchange: choose },
        el("option", { value: "" }, "Reason for IHC…"),
        Object.entries(this.view.review.reasons).map(([number, words]) =>
          el("option", { value: number, selected: Number(number) === focus.reason }, `${number}. ${words}`))),
      this.view.whoSaid("focus", focus.id, ({ state }) => state, !focus.own && (() => this.judge(null))),
    ];
  }

  section() {
    const rows = this.all.map((focus) => el("div", { class: "stack" },
      finding({
        title: focus.title, picture: focus.picture, current: focus.id === this.selectedId, onclick: () => this.select(focus),
        value: !focus.own && figure(focus.probability), bar: !focus.own && meter(focus.probability),
        note: focus.state ? joined(focus.state, focus.reason && `reason ${focus.reason}`) : !focus.own && `uncertainty ${figure(focus.uncertainty)}`,
      }),
      focus.id === this.selectedId && this.controls(focus)));
    return section("Foci", "T", choice(this.stop ? "Stop drawing" : "Draw foci", "M", this.stop, this.toggleDrawing, !this.view.visible),
      rows.length ? rows : el("small", {}, "None is marked."));
  }

  get bindings() {
    return [
      { keys: ["T"], does: "Next focus", run: this.next },
      { keys: ["Y"], does: "Accept the focus", run: () => this.judge("accepted") },
      { keys: ["X"], does: "Reject the focus, or remove your own", run: this.reject },
      { keys: ["M"], does: "Draw foci, or stop", run: this.toggleDrawing },
      { keys: ["Escape"], does: "Stop drawing", run: this.stopDrawing },
    ];
  }
}
