// The biopsy from its side: length by depth, with its tissue, where its risk lies, and the chosen sections.

import { show, svg } from "./dom.js";
import { length, micrometres, ticks } from "./words.js";

const LEFT = 62, RIGHT = 64, TOP = 28, BOTTOM = 22, BADGE = 19;

export class Core {
  /** A click calls `onPick` with the slice, and the spot along the core as {axis, um}. */
  constructor(holder, core, onPick) {
    Object.assign(this, { holder, core });
    holder.hidden = false;
    holder.onclick = ({ clientX, clientY }) => {
      const { left, top } = holder.getBoundingClientRect(), within = (share) => Math.min(0.9999, Math.max(0, share));
      const along = (clientX - left - LEFT) / this.width, deep = (clientY - top - TOP) / this.height;
      const badge = along > 1 && this.badges().find(({ x, y }) => Math.hypot(clientX - left - x, clientY - top - y) < BADGE / 2);
      if (badge) onPick(badge.slice);
      else onPick(Math.floor(within(deep) * core.slices), { axis: core.axis, um: within(along) * core.length_um });
    };
    this.resizing = new ResizeObserver(() => this.draw(this.place));
    this.resizing.observe(holder);
  }

  x = (um) => LEFT + this.width * Math.min(1, Math.max(0, um / this.core.length_um));
  y = (slice) => TOP + (this.height * (slice + 0.5)) / this.core.slices;
  across = (slice, kind, from = 0, to = Infinity) => svg("line", { class: kind, x1: this.x(from), x2: this.x(to), y1: this.y(slice), y2: this.y(slice) });

  /** Those too near in depth stand side by side. */
  badges() {
    return this.core.chosen.reduce((placed, slice) => {
      const y = this.y(slice), taken = placed.filter((other) => Math.abs(other.y - y) < BADGE).map(({ column }) => column);
      const column = [0, 1, 2].find((free) => !taken.includes(free)) ?? 0;
      return [...placed, { slice, column, y, x: LEFT + this.width + 13 + column * BADGE }];
    }, []);
  }

  /** `place` is {slice, from, to}: the part of the biopsy that is on the screen. */
  draw(place) {
    const { length_um: long, depths_um: [first, last], picture, chosen, slices } = this.core;
    Object.assign(this, { place, width: this.holder.clientWidth - LEFT - RIGHT, height: this.holder.clientHeight - TOP - BOTTOM });
    if (this.width <= 0) return;
    const item = (sign, kind, words) => [svg("tspan", { dx: 18, class: kind }, sign), ` ${words}`];
    show(this.holder, svg("svg", { role: "img", "aria-label": "Along the core" },
      svg("image", { href: picture, x: LEFT, y: TOP, width: this.width, height: this.height, preserveAspectRatio: "none" }),
      ticks(long, 8).map((um) => svg("text", { x: this.x(um), y: TOP + this.height + 15 }, um ? length(um) : "0")),
      [[0, first], [slices - 1, last]].map(([slice, um]) => svg("text", { class: "side", x: LEFT - 6, y: this.y(slice) + 4 }, micrometres(Math.round(um)))),
      chosen.map((slice) => this.across(slice, "even")),
      this.badges().map(({ x, y }, i) => [svg("circle", { class: "badge", cx: x, cy: y, r: 8.5 }), svg("text", { class: "rank", x, y: y + 4 }, String(i + 1))]),
      place && this.across(place.slice, "cursor", place.from, place.to),
      svg("text", { class: "key", x: 16, y: 18 },
        svg("tspan", { class: "strong" }, "Along the core"), item("■", "tissue", "tissue"), item("■", "pink", "risk"), item("┅", "", "chosen sections"))));
  }

  close() {
    this.resizing.disconnect();
  }
}
