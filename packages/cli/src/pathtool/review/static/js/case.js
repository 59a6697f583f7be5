// What volumes and slides share: the viewer, the reader's entries, the patient and the flag.

import { get, post } from "./api.js";
import { byId, choice, el, section, show } from "./dom.js";
import { complain, dialog, toast, veil } from "./messages.js";
import { askReader, reader } from "./reader.js";
import { Viewer } from "./viewer.js";

export class CaseView {
  constructor(review, page, readings) {
    Object.assign(this, { review, page, readings, model: page.model, path: `cases/${page.id}`, saving: Promise.resolve() });
    const stored = page.stored?.length > 0 && "Only the sections saved with it are shown, and they cannot be graded.";
    const unmeasured = page.extent?.measured === false && "This slide has no pixel size, so there is no scale bar.";
    const notices = [page.problem, stored, unmeasured, ...(page.model?.warnings ?? [])];
    show(byId("notices"), notices.map((text) => text && el("p", {}, text)));
    veil(page.extent ? "Reading the image…" : "There is no image to show.", Boolean(page.extent));
  }

  openViewer(onWheel) {
    if (this.page.extent) this.viewer = new Viewer(this.page.extent, this.review.tile_px, onWheel);
  }

  lost = (error) => {
    this.visible = false;
    veil(error.message);
    this.render();
  };

  entries = (kind, subject) =>
    this.readings.entries.filter((entry) => entry.kind === kind && (subject == null || entry.subject === String(subject)));
  mine = (kind, subject) => this.entries(kind, subject).find((entry) => entry.mine)?.value;

  /** Entries are sent one at a time, in the order of the keys, and shown only once they are on the disk. */
  async record(entry, done) {
    if (!reader() && !(await askReader())) return;
    const signed = { reader: reader(), ...entry };
    return this.queue(async () => {
      try {
        this.readings = await post(`${this.path}/entries`, signed);
        toast(done);
        dispatchEvent(new Event("recorded"));
      } catch (error) {
        toast(`Not saved (${this.page.name}). ${error.message}`, true);
      }
    });
  }

  refresh() {
    return this.queue(async () => (this.readings = await get(`${this.path}/entries`, { reader: reader() })));
  }

  queue(step) {
    return (this.saving = this.saving.then(step).catch(complain).then(() => this.render()));
  }

  render() {
    if (this.closed) return;
    // The patient's box keeps its place and its text while the sections round it change.
    show(byId("panel"), this.sections().map((part) => part || el("div")), this.caseSection());
    show(byId("tools"), this.tools());
  }

  whoSaid(kind, subject, name) {
    return this.entries(kind, subject).map(({ reader, value, time }) =>
      el("small", {}, `${name(value)} · ${reader} · ${new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`));
  }

  toggleFlag = () => {
    const flagged = this.entries("flag").length > 0;
    this.record({ kind: "flag", value: flagged ? null : "flagged" }, flagged ? "Flag removed" : "Flagged");
  };

  caseSection() {
    const { patient, patient_from_table: fixed, earlier, adoptable } = this.readings;
    const box = el("input", {
      value: patient, disabled: fixed, maxlength: 100, placeholder: "Who is the patient?", "aria-label": "Patient",
      class: patient ? null : "wanted", onkeydown: (event) => event.key === "Enter" && box.blur(),
      onchange: () => this.record({ kind: "patient", value: box.value.trim() || null }, "Patient saved"),
    });
    return section("Patient", "", box,
      !patient && el("small", {}, "Training needs it, to keep one patient's tissue together."),
      choice("Flag for another look", "F", this.entries("flag").length, this.toggleFlag),
      earlier > 0 && el("p", { class: "attend" }, `${earlier} entries were made on an earlier copy of this image, and are not used.`),
      adoptable && el("button", { onclick: this.adopt }, "It is the same image…"));
  }

  adopt = async () => {
    const words = el("p", {}, "Use the earlier entries only if the file was just moved or copied. After a new scan, they describe other pixels.");
    if (await dialog("Is it the same image?", words, "Use the entries", "Back")) this.record({ kind: "same_image" }, "Earlier entries restored");
  };

  get bindings() {
    return [...(this.viewer?.bindings ?? []), { keys: ["F"], does: "Flag for another look", run: this.toggleFlag }];
  }

  close() {
    this.closed = true;
    this.viewer?.close();
  }
}

/** A row in the panel that leads to a place in the image. */
export function finding({ picture, title, value, bar, note, current, onclick }) {
  return el("button", { class: "finding", "aria-current": Boolean(current), onclick },
    picture && el("img", { src: `api/${picture}`, alt: "", loading: "lazy" }),
    el("span", {}, el("b", {}, title), el("span", {}, value), bar, note && el("small", {}, note)));
}
