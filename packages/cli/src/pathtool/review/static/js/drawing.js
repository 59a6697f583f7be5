// Drawing round foci with the mouse, a pen or a finger.

/** Calls `drawn` with the places of each stroke, until the function that this returns is called. */
export function drawOutlines(map, drawn) {
  const holder = map.getContainer(), stop = new AbortController(), options = { signal: stop.signal };
  const line = L.polyline([], { color: "#008a3e", weight: 3, interactive: false }).addTo(map);
  const extend = (event) => line.addLatLng(map.mouseEventToLatLng(event));
  map.dragging.disable();
  map.doubleClickZoom.disable();
  holder.classList.add("drawing");
  holder.addEventListener("pointerdown", (event) => {
    if (event.button || event.target.closest(".leaflet-control")) return;
    event.preventDefault();
    holder.setPointerCapture(event.pointerId);
    line.setLatLngs([]);
    extend(event);
  }, options);
  holder.addEventListener("pointermove", (event) => {
    // A browser that is busy joins a quick stroke's moves into one.
    if (holder.hasPointerCapture(event.pointerId)) [...(event.getCoalescedEvents?.() ?? []), event].forEach(extend);
  }, options);
  holder.addEventListener("pointerup", () => {
    const places = line.getLatLngs(), box = L.bounds(places.map((place) => map.latLngToContainerPoint(place)));
    line.setLatLngs([]);
    if (places.length >= 3 && Math.min(box.getSize().x, box.getSize().y) > 3) drawn(places);
  }, options);
  return () => {
    stop.abort();
    line.remove();
    holder.classList.remove("drawing");
    map.dragging.enable();
    map.doubleClickZoom.enable();
  };
}
