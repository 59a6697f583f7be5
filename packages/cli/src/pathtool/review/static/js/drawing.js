// Drawing round a focus with the mouse, a pen or a finger.

/** Calls `done` with the outline's places, or with null if `cancel`, which this returns, comes first. */
export function drawOutline(map, done) {
  const holder = map.getContainer(), stop = new AbortController(), options = { signal: stop.signal };
  const line = L.polyline([], { color: "#008a3e", weight: 3, interactive: false }).addTo(map);
  const finish = (places) => {
    stop.abort();
    line.remove();
    holder.classList.remove("drawing");
    map.dragging.enable();
    done(places);
  };
  map.dragging.disable();
  holder.classList.add("drawing");
  holder.addEventListener("pointerdown", (event) => {
    if (!event.target.closest(".leaflet-control")) holder.setPointerCapture(event.pointerId);
  }, options);
  holder.addEventListener("pointermove", (event) => {
    if (holder.hasPointerCapture(event.pointerId)) line.addLatLng(map.mouseEventToLatLng(event));
  }, options);
  holder.addEventListener("pointerup", () => (line.getLatLngs().length >= 3 ? finish(line.getLatLngs()) : line.setLatLngs([])), options);
  return () => finish(null);
}
