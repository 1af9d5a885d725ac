// Amounts, shares and counts as text, as render/figures.rs writes them.

import { run } from "./data.js";

/**
 * @typedef {import("./costs.js").Costs} Costs
 * @typedef {import("./costs.js").Func} Func
 * @typedef {import("./data.js").Count} Count
 */

/**
 * @param {Costs} costs
 * @param {number} amount
 */
export function percent(costs, amount) {
  return `${(costs.amount > 0 ? (100 * amount) / costs.amount : 0).toFixed(1)}%`;
}

/** @param {Count | number} count */
export function grouped(count) {
  return count === null ? "-" : String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {string | number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${grouped(count)} ${noun}${String(count) === "1" ? "" : "s"}`;
}

/** @param {number} amount */
function plain(amount) {
  if (amount >= 99.95 || amount === 0) return grouped(amount.toFixed(0));
  return amount.toFixed(amount >= 9.995 ? 1 : 2);
}

/**
 * `amount` in the first of `units` that it fills, or else in the last.
 * @param {number} amount
 * @param {Record<string, number>} units
 */
function scaled(amount, units) {
  const all = Object.entries(units);
  const [unit, size] = all.find(([, size]) => amount >= size) ?? all[all.length - 1];
  return plain(amount / size) + unit;
}

/** @param {number} amount */
function bytes(amount) {
  if (amount < 1024 && Number.isInteger(amount)) return `${grouped(amount)}B`;
  return scaled(amount, { GiB: 2 ** 30, MiB: 2 ** 20, KiB: 2 ** 10, B: 1 });
}

/** @param {number} amount */
export function seconds(amount) {
  return `${amount.toFixed(3)}s`;
}

/**
 * @param {Costs} costs
 * @param {number} amount
 */
export function amountText(costs, amount) {
  const count = () => grouped(amount.toFixed(0));
  return { seconds, bytes, count, other: plain }[costs.measure.unit](amount);
}

/**
 * The calls of a crate, a module or a file include those within it, so no mean describes one.
 * @param {Func} func
 */
export function perCall(func) {
  const hasMean = run.rowNoun === "function" && !func.subject.callsPartial;
  return hasMean && Number(func.calls) > 0 ? func.total / Number(func.calls) : 0;
}

/**
 * Its count, as `10+` if that is only a part of its calls.
 * @param {Func} func
 */
export function callsOf(func) {
  return grouped(func.calls) + (func.calls !== null && func.subject.callsPartial ? "+" : "");
}

/**
 * @param {Costs} costs
 * @param {Func} func
 */
export function perCallText({ measure }, func) {
  const each = perCall(func);
  if (each === 0) return "-";
  if (measure.unit === "seconds") return scaled(each, { s: 1, ms: 1e-3, µs: 1e-6, ns: 1e-9 });
  if (measure.unit === "count" && Number.isInteger(each)) return grouped(each);
  return measure.unit === "bytes" ? bytes(each) : plain(each);
}

/**
 * @param {Costs} costs
 * @param {Func} func
 */
export function callsText(costs, func) {
  if (costs.part) return "calls left out";
  if (func.calls !== null && func.subject.callsPartial) return `${callsOf(func)} calls, counted in part`;
  if (func.calls !== null) return counted(func.calls, "call") + (func.subject.isRecounted ? " in run 2" : "");
  return func.subject.inlined ? "inlined, so its calls were not counted" : "calls not counted";
}

/**
 * Makes the column of calls in `panel` as wide as its longest count.
 * @param {HTMLElement} panel
 * @param {{calls: Count, subject?: {callsPartial?: boolean}}[]} rows
 */
export function fitCounts(panel, rows) {
  const digits = rows.reduce((most, row) => Math.max(most, row.calls?.length ?? 0), 4);
  // A plus sign is wider than a digit.
  const mark = rows.some((row) => row.subject?.callsPartial) ? 1.5 : 0;
  panel.style.setProperty("--digits", String(digits * 1.2 + mark));
}
