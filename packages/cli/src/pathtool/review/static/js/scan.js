// What volumes and slides share: the viewer, the reader's entries, the patient and the flag.

import { get, post } from "./api.js";
import { byId, choice, el, link, section, show } from "./dom.js";
import { dialog, toast, veil } from "./messages.js";
import { askReader, reader } from "./reader.js";
import { inTurn, save, unsavedAt } from "./saving.js";
import { Viewer } from "./viewer.js";
import { count, joined, when } from "./words.js";

const subjectOf = (entry) => String(entry.slice ?? entry.focus ?? "");

export class ScanView {
  constructor(review, page, readings) {
    Object.assign(this, { review, page, readings, model: page.model, path: `scans/${page.id}`, undoable: [] });
    const stored = page.stored.length > 0 && "Only the sections saved with it are shown, and they cannot be graded.";
    const unmeasured = page.extent?.measured === false && "This slide has no pixel size, so there is no scale bar.";
    const notices = new Set([page.problem, stored, unmeasured, ...page.notices]);
    show(byId("notices"), [...notices].map((text) => text && el("p", {}, text)));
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
  unsaved = (kind, subject = "") => unsavedAt(`${this.path}/${kind}/${subject}`);

  /** An entry is shown as recorded only once it is on the disk. `what` says it in words. */
  async record(entry, what, undoable = true) {
    const name = reader() || (await askReader());
    const send = async () => {
      if (!name) throw new Error("Every entry needs its reader's name.");
      const back = this.reverse(entry);
      this.readings = await post(`${this.path}/entries`, { reader: name, ...entry });
      if (undoable && JSON.stringify(back) !== JSON.stringify(this.reverse(entry))) this.undoable.push({ back, what });
      toast(undoable && this.undoable.length && !this.closed ? [what, link("Undo", this.undo)] : what);
      dispatchEvent(new Event("recorded"));
    };
    return save(`${this.path}/${entry.kind}/${subjectOf(entry)}`, send, {
      entry, what: `${this.page.name}, ${what}`, retry: () => this.record(entry, what, undoable), changed: () => dispatchEvent(new Event("saved")),
    });
  }

  /** The entry that would put back what stands now. */
  reverse({ kind, slice, focus }) {
    const value = kind === "flag" || kind === "patient" ? this.entries(kind)[0]?.value : this.mine(kind, subjectOf({ slice, focus }));
    return kind === "focus" ? { kind, focus, value: value?.state ?? null, reason: value?.reason } : { kind, slice, value: value ?? null };
  }

  undo = () => inTurn(() => {
    const last = this.undoable.pop();
    if (last) this.record(last.back, `Undone: ${last.what}`, false);
    else toast("There is nothing to undo here.");
  });

  refresh() {
    return inTurn(async () => {
      if (!this.closed) this.readings = await get(`${this.path}/entries`, { reader: reader() });
      this.render();
    });
  }

  render() {
    if (this.closed) return;
    // The patient's box keeps its place and its text while the sections round it change.
    show(byId("panel"), this.sections().map((part) => part || el("div")), this.patientSection());
    show(byId("tools"), this.tools());
  }

  /** Each reader's entry, and for a grade the table's rows. `remove` takes back the reader's own. */
  whoSaid(kind, subject, name, remove) {
    return [...this.entries(kind, subject), ...(kind === "grade" ? this.entries("row", subject) : [])].map(({ reader, value, time, mine }) =>
      el("small", {}, joined(name(value), reader, time ? when(time) : "in the table"), mine && remove && link("Remove", remove)));
  }

  toggleFlag = () => {
    const flagged = this.entries("flag").length > 0;
    this.record({ kind: "flag", value: flagged ? null : "flagged" }, flagged ? "Flag removed" : "Flagged");
  };

  setPatient = async ({ target }) => {
    const patient = (this.typed = target.value.trim());
    await this.record({ kind: "patient", value: patient || null }, patient ? `Patient ${patient}` : "Patient removed");
    this.typed = null;
    this.render();
  };

  patientSection() {
    const { patient, patient_is_given: given, earlier, adoptable } = this.readings, unsaved = this.unsaved("patient");
    return section("Patient", "",
      el("input", {
        value: this.typed ?? (unsaved ? unsaved.entry.value : patient), disabled: given, maxlength: 100, placeholder: "Who is the patient?",
        "aria-label": "Patient", "aria-invalid": Boolean(unsaved), class: patient ? null : "wanted",
        onkeydown: ({ key, target }) => void (key === "Enter" && target.blur()), onchange: this.setPatient,
      }),
      el("div", {}, unsaved ? el("small", { class: "failed" }, "Not saved") : !patient && el("small", {}, "Training needs it, to keep one patient's tissue together.")),
      choice("Flag for another look", "F", this.entries("flag").length, this.toggleFlag),
      earlier > 0 && el("p", { class: "attend" }, `Not used: ${count(earlier, "entry", "entries")} made on an earlier copy of this image.`),
      adoptable && el("button", { onclick: this.adopt }, "It is the same image…"));
  }

  adopt = async () => {
    const words = el("p", {}, "Use the earlier entries only if the file was just moved or copied. After a new scan, they describe other pixels.");
    if (await dialog("Is it the same image?", words, "Use the entries", "Back")) this.record({ kind: "same_image" }, "Earlier entries restored", false);
  };

  get bindings() {
    return [
      ...(this.viewer?.bindings ?? []),
      { keys: ["F"], does: "Flag for another look", run: this.toggleFlag },
      { keys: ["Z"], does: "Undo your last entry here; also with Ctrl", withCtrl: true, run: this.undo },
    ];
  }

  close() {
    this.closed = true;
    this.viewer?.close();
  }
}
