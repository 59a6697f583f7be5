// Writing the tables for training, and saying what is in them.

import { post } from "./api.js";
import { el } from "./dom.js";
import { dialog } from "./messages.js";

export async function exportEntries() {
  const { folder, rows, commands, left_out: leftOut } = await post("export");
  const tables = Object.entries(rows).map(([name, count], i) =>
    [el("p", {}, `${name} has ${count} ${count === 1 ? "row" : "rows"}. To train on it:`), el("code", {}, commands[i])]);
  await dialog("Exported", [
    el("p", { class: "soft" }, `On the server, in ${folder}`),
    tables.length ? tables : el("p", {}, "There are no grades to train on yet."),
    leftOut.length > 0 && [el("p", { class: "attend" }, "Left out:"), el("ul", {}, leftOut.map((why) => el("li", {}, why)))],
  ], "Close");
}
