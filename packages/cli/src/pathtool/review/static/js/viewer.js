// Pan and zoom, on Leaflet. Places are [y, x] in micrometres, and zoom 0 is one image pixel to a screen pixel.

import { get } from "./api.js";
import { byId, el } from "./dom.js";

const MOST_LEVELS = 12;

export class Viewer {
  /** With `onWheel`, the wheel is given to it, and zooms only with Ctrl, which is also what a pinch sends. */
  constructor(extent, tilePx, onWheel) {
    this.extent = extent;
    this.bounds = L.latLngBounds([0, 0], extent.size_um);
    this.pixelUm = Math.min(...extent.pixel_um);
    this.finer = devicePixelRatio >= 1.5 ? 1 : 0;
    this.tileSize = tilePx >> this.finer;
    this.stop = new AbortController();
    const scale = 1 / this.pixelUm, holder = byId("map");
    holder.style.setProperty("--tile", `${this.tileSize}px`);
    if (onWheel) {
      holder.parentNode.addEventListener("wheel", (event) => {
        if (event.ctrlKey || event.metaKey) return;
        event.stopPropagation();
        event.preventDefault();
        onWheel(event);
      }, { capture: true, passive: false, signal: this.stop.signal });
    }
    this.map = L.map(holder, {
      crs: L.extend({}, L.CRS.Simple, { transformation: L.transformation(scale, 0, scale, 0) }),
      minZoom: -MOST_LEVELS, maxZoom: 3, zoomSnap: 0, wheelPxPerZoomLevel: 90,
      attributionControl: false, keyboard: false, fadeAnimation: false, trackResize: false,
    });
    this.map.fitBounds(this.bounds, { padding: [12, 12], animate: false });
    this.map.setMinZoom(Math.max(-MOST_LEVELS, Math.min(this.map.getZoom(), 0) - 1));
    this.resizing = new ResizeObserver(() => this.map.invalidateSize());
    this.resizing.observe(holder);
    if (extent.measured) this.addScaleBar();
  }

  /** Resolves once the new image has replaced the old, whole and in one step, and not before `ready`. Later failures go to `onError`. */
  show(tiles, onError, ready) {
    const layer = L.tileLayer(`api/${tiles}/{level}/{y}/{x}.jpg`, {
      level: ({ z }) => -z - this.finer,
      tileSize: this.tileSize, bounds: this.bounds, noWrap: true, className: "coming", updateWhenZooming: false,
      minZoom: -MOST_LEVELS - 1, maxNativeZoom: -this.finer, minNativeZoom: -MOST_LEVELS,
    });
    return new Promise((resolve, reject) => {
      let failure;
      layer.on("tileerror", ({ tile }) => {
        // An image does not tell why it failed, so it is asked for again.
        failure ??= get(tile.getAttribute("src").slice(4)).then(() => new Error("A part of the image did not arrive."), (why) => why);
        if (this.layer === layer) failure.then((why) => this.layer === layer && onError(why));
      });
      const swap = async () => {
        // Leaflet's own opacity would fade the tiles in from white, and so would a tile that is yet to be decoded.
        const tiles = [...(layer.getContainer()?.querySelectorAll("img") ?? [])];
        await Promise.allSettled([ready, ...tiles.map((tile) => tile.decode())]);
        if (this.stop.signal.aborted) return;
        this.layer?.remove();
        (this.layer = layer).getContainer().classList.remove("coming");
        if (failure) reject(await failure);
        else resolve();
      };
      layer.once("load", swap).addTo(this.map);
      if (!layer.isLoading()) layer.off("load", swap) && swap();
    });
  }

  /** A layer of a GeoJSON geometry in full-resolution pixels. */
  shape(outline, style) {
    const [down, across] = this.extent.pixel_um;
    return L.geoJSON(outline, { coordsToLatLng: ([x, y]) => L.latLng(y * down, x * across), style });
  }

  fit() {
    this.map.fitBounds(this.bounds, { padding: [12, 12] });
  }

  goTo(bounds) {
    this.map.flyToBounds(L.latLngBounds(bounds).pad(0.35), { maxZoom: 1.5, duration: 0.35 });
  }

  get bindings() {
    return [
      { keys: ["+", "=", "-"], does: "Zoom", repeats: true, run: (key) => this.map.setZoom(this.map.getZoom() + (key === "-" ? -1 : 1)) },
      { keys: ["H"], does: "See the whole image", run: () => this.fit() },
    ];
  }

  addScaleBar() {
    const bar = el("div"), control = L.control({ position: "bottomleft" });
    control.onAdd = () => el("div", { class: "scale" }, bar);
    control.addTo(this.map);
    const update = () => {
      const umAPixel = this.pixelUm / 2 ** this.map.getZoom(), most = 170 * umAPixel;
      const power = 10 ** Math.floor(Math.log10(most));
      const length = power * [5, 2, 1].find((digit) => digit * power <= most);
      bar.style.width = `${length / umAPixel}px`;
      bar.textContent = length >= 1000 ? `${length / 1000} mm` : `${length} µm`;
    };
    this.map.on("zoom", update);
    update();
  }

  close() {
    this.stop.abort();
    this.resizing.disconnect();
    // Leaflet ends a zoom on a timer, which would find the map gone.
    this.map._animatingZoom = false;
    this.map.stop().remove();
  }
}
