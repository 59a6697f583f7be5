// Figures and states, as the page says them.

export const OUTCOMES = { request: "IHC requested", no_request: "No IHC requested", not_assessed: "Not assessed" };
const STATES = { awaiting_approval: "awaiting", unknown: "in doubt", cancelling: "being cancelled", queued: "on its way", sending: "on its way" };

export const figure = (value) => (value == null ? "not scored" : value.toFixed(2));
export const micrometres = (value) => `${Number(value.toFixed(1))} µm`;
export const length = (um) => (um >= 1000 ? `${Number((um / 1000).toFixed(2))} mm` : micrometres(um));
export const area = (mm2) => `${Math.max(mm2, 0.01).toFixed(2)} mm²`;
export const count = (number, one, many = `${one}s`) => `${number} ${number === 1 ? one : many}`;
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

export const caseTitle = (found) => found.name || `Patient ${found.patient}`;
export const orderState = (order) => (order.contradicted ? "in doubt" : STATES[order.state] ?? order.state);

export function ago(time) {
  const minutes = Math.max(0, Math.floor((Date.now() - new Date(time)) / 60_000));
  return minutes < 120 ? `${minutes} min` : minutes < 2880 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / 1440)} days`;
}

/** Round values from 0 to `most`, at most `number` steps apart. */
export function ticks(most, number) {
  const power = 10 ** Math.floor(Math.log10(most / number));
  const step = power * [1, 2, 5, 10].find((digit) => digit * power >= most / number);
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, i) => i * step);
}
