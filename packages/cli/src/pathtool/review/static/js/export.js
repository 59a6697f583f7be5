// Writing the tables for training, and saying what is in them.

import { post } from "./api.js";
import { el } from "./dom.js";
import { dialog } from "./messages.js";
import { count } from "./words.js";

const listed = (title, items) => items.length > 0 && [el("p", { class: "attend" }, title), el("ul", {}, items.map((item) => el("li", {}, item)))];

export async function exportEntries() {
  const { folder, rows, commands, conflicts, left_out: leftOut } = await post("export");
  const tables = Object.entries(rows).map(([name, number]) => `${name} has ${count(number, "row")}.`);
  await dialog("Exported", [
    el("p", { class: "soft" }, `On the server, in ${folder}`),
    el("p", {}, tables.join(" ") || "There are no grades to train on yet."),
    commands.map(([command, words]) => [el("p", {}, words), el("code", {}, command)]),
    listed("Labels differ:", conflicts),
    listed("Left out:", leftOut),
  ], "Close");
}
