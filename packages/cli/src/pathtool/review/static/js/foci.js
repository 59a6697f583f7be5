// A slide's foci: the model's, and the reader's own. They are accepted, rejected, drawn and given a reason.

import { finding } from "./case.js";
import { choice, el, figure, meter, section } from "./dom.js";
import { drawOutline } from "./drawing.js";
import { toast } from "./messages.js";

const STYLES = {
  open: { color: "#17131f" },
  accepted: { color: "#008a3e" },
  rejected: { color: "#6d6680", dashArray: "3 7" },
};

export class Foci {
  constructor(view) {
    this.view = view;
    this.outlines = view.viewer && L.layerGroup().addTo(view.viewer.map);
  }

  get all() {
    const { model, path, viewer } = this.view;
    const foci = (model?.foci ?? []).map((focus, rank) =>
      ({ ...focus, title: `Focus ${rank + 1}`, picture: viewer && `${path}/findings/${rank}.jpg` }));
    const others = new Map(this.view.entries("focus").map((entry) => [entry.subject, entry]));
    foci.forEach(({ id }) => others.delete(id));
    foci.push(...[...others].map(([id, { value }], i) => ({ id, outline: value.outline, title: `Marked ${i + 1}`, own: true })));
    return foci.map((focus) => ({ ...focus, ...this.view.mine("focus", focus.id) }));
  }

  get selected() {
    return this.all.find(({ id }) => id === this.selectedId);
  }

  shape(focus, options) {
    const [down, across] = this.view.page.extent.pixel_um;
    return L.geoJSON(focus.outline, { coordsToLatLng: ([x, y]) => L.latLng(y * down, x * across), ...options });
  }

  select(focus, move = true) {
    this.selectedId = focus?.id;
    if (focus && move && this.outlines) this.view.viewer.goTo(this.shape(focus).getBounds());
    this.view.render();
  }

  next = () => this.select(this.all[(this.all.findIndex(({ id }) => id === this.selectedId) + 1) % this.all.length]);

  judge(value, reason = this.selected?.reason) {
    const focus = this.selected;
    if (!focus) return toast("Choose a focus first.");
    const entry = { kind: "focus", focus: focus.id, value, reason: value === "accepted" ? reason : null };
    this.view.record(entry, `${focus.title}: ${value ?? "removed"}`);
  }

  reject = () => this.judge(this.selected?.own && this.selected.state ? null : "rejected");

  toggleDrawing = () => {
    if (this.cancel) return this.cancel();
    if (!this.view.visible) return;
    const [down, across] = this.view.page.extent.pixel_um, tenth = (px) => Math.round(10 * px) / 10;
    this.cancel = drawOutline(this.view.viewer.map, (places) => {
      this.cancel = null;
      this.view.render();
      if (!places) return;
      this.selectedId = `drawn-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;
      const points = places.map(({ lat, lng }) => [tenth(lng / across), tenth(lat / down)]);
      this.view.record({ kind: "focus", focus: this.selectedId, value: "accepted", points }, "Focus marked. Give its reason.");
    });
    toast("Hold the button down, and draw round the focus");
    this.view.render();
  };

  draw() {
    this.outlines?.clearLayers();
    for (const focus of this.outlines ? this.all : []) {
      const style = { ...STYLES[focus.state ?? "open"], weight: focus.id === this.selectedId ? 4 : 2, fillOpacity: 0 };
      this.shape(focus, { style }).on("click", () => this.cancel || this.select(focus, false)).addTo(this.outlines);
    }
  }

  controls(focus) {
    const reasons = el("select", {
      "aria-label": "Reason",
      onchange: () => {
        reasons.blur();
        this.judge("accepted", Number(reasons.value) || null);
      },
    }, el("option", { value: "" }, "Reason for IHC…"), Object.entries(this.view.review.reasons).map(([number, words]) =>
      el("option", { value: number, selected: Number(number) === focus.reason }, `${number}. ${words}`)));
    return [
      el("div", { class: "choices" },
        choice("Accept", "Y", focus.state === "accepted", () => this.judge("accepted")),
        choice(focus.own && focus.state ? "Remove" : "Reject", "X", focus.state === "rejected", this.reject)),
      reasons,
      this.view.whoSaid("focus", focus.id, ({ state }) => state),
    ];
  }

  section() {
    const rows = this.all.map((focus) => [
      finding({
        title: focus.title, picture: focus.picture, current: focus.id === this.selectedId, onclick: () => this.select(focus),
        value: !focus.own && figure(focus.probability), bar: !focus.own && meter(focus.probability),
        note: focus.state
          ? `${focus.state}${focus.reason ? ` · reason ${focus.reason}` : ""}`
          : !focus.own && `uncertainty ${figure(focus.uncertainty)}`,
      }),
      focus.id === this.selectedId && this.controls(focus),
    ]);
    return section("Foci", "T", rows.length ? rows : el("small", {}, "None is marked."),
      choice("Draw a focus", "M", this.cancel, this.toggleDrawing, !this.view.visible));
  }

  get bindings() {
    return [
      { keys: ["T"], does: "Next focus", run: this.next },
      { keys: ["Y"], does: "Accept the focus", run: () => this.judge("accepted") },
      { keys: ["X"], does: "Reject the focus, or remove your own", run: this.reject },
      { keys: ["M"], does: "Draw a missed focus", run: this.toggleDrawing },
      { keys: ["Escape"], does: "Stop drawing", run: () => this.cancel?.() },
    ];
  }
}
