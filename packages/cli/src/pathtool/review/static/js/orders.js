// A slide's IHC orders. Releasing or cancelling one takes a name and a confirmation, and has no key.

import { get, post } from "./api.js";
import { el, section } from "./dom.js";
import { dialog, toast } from "./messages.js";
import { askReader, reader } from "./reader.js";

const describe = (order) => `${order.panel} · patient ${order.patient} · case ${order.case} · block ${order.block} · level ${order.level}`;
const state = (order) => order.state.replaceAll("_", " ");

export class Orders {
  constructor(view) {
    this.view = view;
  }

  async refresh() {
    this.list = await get(`${this.view.path}/orders`);
  }

  async act(order, action) {
    if (!reader() && !(await askReader())) return;
    const releasing = action === "release";
    const check = releasing
      ? el("input", { type: "checkbox", required: "", style: { width: "auto" } })
      : el("input", { required: "", pattern: ".*\\S.*", maxlength: 500 });
    const content = [
      el("p", {}, el("b", {}, describe(order))),
      el("p", { class: "soft" }, `This is recorded in the name of ${reader()}.`),
      el("label", {}, releasing ? [check, " I have checked the case and the block"] : ["Why is it cancelled?", check]),
    ];
    const verb = releasing ? "Release" : "Cancel";
    if (!(await dialog(`${verb} this order?`, content, `${verb} the order`, "Back"))) return;
    const instruction = { reader: reader(), order: order.id, action, reason: releasing ? "" : check.value };
    this.view.queue(async () => {
      this.list = await post(`${this.view.path}/orders`, instruction);
      toast(`The order is ${state(this.list.find(({ id }) => id === order.id))}`);
    });
  }

  section() {
    return section("Orders", "", this.list?.length === 0 && el("small", {}, "This slide has none."), this.list?.map((order) => [
      el("p", { "data-order": order.id }, describe(order), " · ", el("b", {}, state(order))),
      order.reason && el("small", {}, order.reason),
      el("div", { class: "choices" },
        order.releasable && el("button", { onclick: () => this.act(order, "release") }, "Release…"),
        order.cancellable && el("button", { onclick: () => this.act(order, "cancel") }, "Cancel…")),
    ]));
  }
}
