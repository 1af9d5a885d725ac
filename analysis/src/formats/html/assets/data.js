// The profile that the page carries (see data.rs), and its figures as text.

import { byId, element } from "./page.js";

/**
 * @typedef {string | null} Count Decimal digits, or null where nothing counted.
 * @typedef {[line: number, self: number, total: number, calls: Count]} LineFigures
 * @typedef {[source: number, runs: [number, number][], figures: LineFigures[]]} Excerpt
 * @typedef {{other: Func, calls: Count, time: number}} Link
 *
 * @typedef {object} Func
 * @property {string} name
 * @property {string} place
 * @property {Count} calls
 * @property {number} self
 * @property {number} total
 * @property {boolean} inlined
 * @property {string} colour
 * @property {Excerpt[]} excerpts
 * @property {Link[]} callers
 * @property {Link[]} callees
 *
 * @typedef {object} Data
 * @property {string | null} unit
 * @property {number} allTime
 * @property {boolean} stacksAreEstimated
 * @property {number} listed
 * @property {([string, string, Count, number, number, boolean, string, Excerpt[]] | null)[]} functions
 * @property {[caller: number, callee: number, calls: Count, time: number][]} arcs
 * @property {[subject: number | string, depth: number, time: number][]} flames
 * @property {Record<number, {name: string, caveat: string | null, lines: Record<number, string>}>} sources
 */

/** @type {Data} */
export const data = JSON.parse(byId("data").textContent ?? "");

/** @type {Func[]} By id, with holes where `--top` left some out. */
export const functions = [];
data.functions.forEach((row, id) => {
  if (!row) return;
  const [name, place, calls, self, total, inlined, colour, excerpts] = row;
  functions[id] = { name, place, calls, self, total, inlined, colour, excerpts, callers: [], callees: [] };
});
for (const [caller, callee, calls, time] of data.arcs) {
  functions[callee].callers.push({ other: functions[caller], calls, time });
  functions[caller].callees.push({ other: functions[callee], calls, time });
}

/** @param {number} time */
export function percent(time) {
  return `${(data.allTime > 0 ? (100 * time) / data.allTime : 0).toFixed(1)}%`;
}

/** @param {Count} count */
export function grouped(count) {
  return count === null ? "-" : count.replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {string} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === "1" ? "" : "s"}`;
}

/** @param {number} amount */
function plain(amount) {
  if (amount >= 99.95 || amount === 0) return grouped(amount.toFixed(0));
  return amount.toFixed(amount >= 9.995 ? 1 : 2);
}

/** @param {number} time */
export function duration(time) {
  return data.unit === null ? `${time.toFixed(3)}s` : plain(time);
}

/** @param {Func} func */
export function timePerCall(func) {
  return Number(func.calls) > 0 ? func.total / Number(func.calls) : 0;
}

/** @param {number} time */
export function briefDuration(time) {
  if (time === 0) return "-";
  if (data.unit !== null) return plain(time);
  const step = [1, 1e-3, 1e-6, 0].findIndex((least) => time >= least);
  return plain(time * 1000 ** step) + ["s", "ms", "µs", "ns"][step];
}

/**
 * By name, so that a link still works in the page of a later run.
 * @param {Func} func
 */
export function address(func) {
  return `#${func.inlined ? "inlined" : "function"}=${encodeURIComponent(func.name)}`;
}

/** @param {Func} func */
export function nameLink(func) {
  const link = element("a", "", func.name);
  Object.assign(link, { href: address(func), title: `${func.name}\n${func.place}` });
  if (func.inlined) link.append(element("span", "tag", "inlined"));
  return link;
}

/**
 * Makes the column of calls in `panel` as wide as its longest count.
 * @param {HTMLElement} panel
 * @param {{calls: Count}[]} rows
 */
export function fitCounts(panel, rows) {
  const digits = rows.reduce((most, row) => Math.max(most, row.calls?.length ?? 0), 4);
  panel.style.setProperty("--digits", String(digits * 1.2));
}
