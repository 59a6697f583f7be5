// The IHC orders of a slide's block. Acting on one takes a name and a confirmation, and has no key.

import { get, post } from "./api.js";
import { el, section } from "./dom.js";
import { dialog, toast } from "./messages.js";
import { go } from "./navigation.js";
import { askReader, reader } from "./reader.js";
import { inTurn } from "./saving.js";
import { capital, joined, orderState } from "./words.js";

const describe = (order) => joined(order.panel, `patient ${order.patient}`, `case ${order.case}`, `block ${order.block}`, order.level && `level ${order.level}`);
const tick = (words) => el("label", {}, el("input", { type: "checkbox", required: "" }), ` ${words}`);

export class Orders {
  constructor(view) {
    this.view = view;
  }

  refresh = () => inTurn(async () => {
    if (!this.view.closed) this.list = await get(`${this.view.path}/orders`);
    this.view.render();
  });

  async confirm(order, question, content, button) {
    if (!reader() && !(await askReader())) return false;
    const signed = el("p", { class: "soft" }, `This is recorded in the name of ${reader()}.`);
    return dialog(question, [el("p", {}, el("b", {}, describe(order))), signed, content], button, "Back");
  }

  send(order, action, more) {
    inTurn(async () => {
      try {
        this.list = await post(`${this.view.path}/orders`, { reader: reader(), order: order.id, action, ...more });
        toast(`The order is ${orderState(this.list.find(({ id }) => id === order.id))}`);
      } finally {
        dispatchEvent(new Event("ordered"));
      }
    });
  }

  async release(order) {
    const unseen = !this.view.visible;
    const content = [
      unseen && [
        el("p", { class: "warning" }, "The image that this order rests on cannot be shown, so you have not seen its evidence here."),
        tick("I have seen the slide another way"),
      ],
      tick("I have checked the case and the block"),
    ];
    if (await this.confirm(order, unseen ? "Release without its evidence?" : "Release this order?", content, "Release the order")) {
      this.send(order, "release", { unseen });
    }
  }

  async cancel(order) {
    const why = el("input", { required: "", pattern: ".*\\S.*", maxlength: 500 });
    if (await this.confirm(order, "Cancel this order?", el("label", {}, "Why is it cancelled?", why), "Cancel the order")) {
      this.send(order, "cancel", { reason: why.value });
    }
  }

  async resolve(order, action, claim) {
    const again = action === "not_arrived" && el("p", {}, "The message will be sent again.");
    if (await this.confirm(order, `${claim}?`, [again, tick("I have looked in the laboratory's system")], claim)) this.send(order, action);
  }

  actions(order) {
    const here = order.evidence === this.view.page.id, button = (label, onclick) => el("button", { onclick }, label);
    const resolving = order.contradicted ? { arrived: "It is to stand" } : { arrived: "It arrived", not_arrived: "It did not arrive" };
    return el("div", { class: "choices" },
      !here && order.evidence && button("Open its evidence", () => go({ id: order.evidence })),
      here && order.releasable && button("Release…", () => this.release(order)),
      order.resolvable && Object.entries(resolving).map(([action, claim]) => button(`${claim}…`, () => this.resolve(order, action, claim))),
      order.cancellable && button("Cancel…", () => this.cancel(order)));
  }

  section() {
    return section("Its block's order", "", this.list?.length === 0 && el("small", {}, "This block has none."), this.list?.map((order) => [
      el("p", { "data-order": order.id }, el("b", {}, capital(orderState(order))), " · ", describe(order)),
      el("small", {}, order.why),
      order.evidence !== this.view.page.id && el("small", {}, `It rests on another scan, of slide ${order.slide}.`),
      order.case_note && el("small", { class: "attend" }, order.case_note),
      this.actions(order),
    ]));
  }
}
