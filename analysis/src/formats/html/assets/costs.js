// One measure as functions with their callers and lines: for the whole run, or for a part of it.

import { run } from "./data.js";

/**
 * @typedef {import("./data.js").Count} Count
 * @typedef {import("./data.js").Measure} Measure
 * @typedef {import("./data.js").Stack} Stack
 *
 * @typedef {object} Part A range in slices, and perhaps one strip.
 * @property {number} first
 * @property {number} end
 * @property {number | undefined} strip
 * @property {{id: number, first: number, last: number}} [calls] Bars of a timed function, in place of the range.
 *
 * @typedef {{self: number, total: number, calls: Count, viaTailCall?: boolean, lastStack?: Stack}} Figures
 *
 * @typedef {object} Links
 * @property {number} id Its place among the run's subjects.
 * @property {import("./data.js").Subject} subject
 * @property {Map<Func, Figures>} callers
 * @property {Map<Func, Figures>} callees
 * @property {Map<number, Map<number, Figures>>} lines By source and number.
 * @property {string[]} waits The kinds of those that it is billed for.
 *
 * @typedef {Figures & Links} Func
 */

/** @returns {Figures} */
function noFigures() {
  return { self: 0, total: 0, calls: null };
}

/**
 * @template Key, Value
 * @param {Map<Key, Value>} map
 * @param {Key} key
 * @param {() => Value} make
 */
export function entry(map, key, make) {
  let value = map.get(key);
  if (value === undefined) {
    value = make();
    map.set(key, value);
  }
  return value;
}

export class Costs {
  /** @type {Map<number, Func>} */
  byId = new Map();
  /** @type {Func[]} In the order in which the table starts. */
  functions = [];
  amount = 0;
  /** What was spent on the kinds of wait that are set apart, whether or not it is in the figures. */
  parked = 0;

  /**
   * @param {Measure} measure
   * @param {Part | undefined} part Nothing counted the calls of a part, so it has none.
   * @param {boolean} withParked
   */
  constructor(measure, part, withParked) {
    const { frames, stacks } = measure;
    const waitAt = (/** @type {number} */ frame) => run.subjects[frames[frame][1]].wait;
    this.measure = measure;
    this.part = part;
    this.withParked = withParked;
    /** Waits are billed to their waiters, which the measure's own figures know nothing of. */
    this.hasWaits = measure.isExact && stacks.some(([end]) => waitAt(end));
    const isTallied = Boolean(part) || this.hasWaits;
    /** What was spent in each of the measure's frames and beneath it. */
    this.beneath = new Float64Array(frames.length);
    for (const stack of stacks) {
      const [end, whole] = stack;
      const amount = part ? amountIn(part, stack) : whole;
      const isParked = this.hasWaits && measure.setApart.includes(waitAt(end) ?? "");
      if (isParked) this.parked += amount;
      if (amount === 0 || (isParked && !withParked)) continue;
      this.beneath[end] += amount;
      if (isTallied) this.#bill(stack, amount, waitAt(end));
    }
    for (let frame = frames.length - 1; frame > 0; frame--)
      this.beneath[frames[frame][0]] += this.beneath[frame];
    this.amount = isTallied ? this.beneath[0] : measure.amount;
    this.functions.sort((a, b) => b.self - a.self || b.total - a.total);
    if (!part) this.#readWhole(!isTallied);
  }

  /**
   * What was spent in and beneath some functions. One that lies beneath another counts once.
   * @param {Set<Func>} some
   * @param {string} [waitKind] With it, only those of their own waits.
   */
  amountBeneath(some, waitKind) {
    const ids = new Set([...some].map((func) => func.id));
    if (waitKind) {
      const { frames, stacks } = this.measure;
      const isMatch = (/** @type {Stack} */ [end, , spender]) =>
        run.subjects[frames[end][1]].wait === waitKind && ids.has(frames[spender][1]);
      const ends = new Set(stacks.filter(isMatch).map(([end]) => end));
      return [...ends].reduce((sum, end) => sum + this.beneath[end], 0);
    }
    const isCounted = new Uint8Array(this.beneath.length);
    let amount = 0;
    this.measure.frames.forEach(([parent, id], frame) => {
      if (!isCounted[parent] && ids.has(id)) amount += this.beneath[frame];
      isCounted[frame] = Number(isCounted[parent] || ids.has(id));
    });
    return amount;
  }

  /** @param {boolean} withAmounts Without, only the calls are read. */
  #readWhole(withAmounts) {
    /** @type {(figures: Figures, calls: Count, self: number, total: number) => void} */
    const read = (figures, calls, self, total) => {
      Object.assign(figures, withAmounts ? { calls, self, total } : { calls });
    };
    for (const [id, calls, self, total, lines] of this.measure.functions) {
      const func = this.#function(id);
      read(func, calls, self, total);
      for (const [source, line, self, total, calls] of lines)
        read(lineOf(func, source, line), calls, self, total);
    }
    for (const [caller, callee, calls, total] of this.measure.arcs) {
      read(arcOf(this.#function(caller), this.#function(callee)), calls, 0, total);
    }
    for (const [caller, callee] of this.measure.viaTailCalls) {
      arcOf(this.#function(caller), this.#function(callee)).viaTailCall = true;
    }
  }

  /**
   * @param {Stack} stack
   * @param {number} amount
   * @param {string | undefined} wait
   */
  #bill(stack, amount, wait) {
    const [end, , spender] = stack;
    /** @type {Func | undefined} */
    let callee;
    for (let frame = end; frame > 0; frame = this.measure.frames[frame][0]) {
      const [, id, source, line] = this.measure.frames[frame];
      if (run.subjects[id].isGroup) continue;
      const func = this.#function(id);
      /** @type {Figures[]} */
      const billed = [func];
      if (source !== undefined && line !== undefined) billed.push(lineOf(func, source, line));
      if (callee) billed.push(arcOf(func, callee));
      for (const figures of billed) {
        if (frame === spender) figures.self += amount;
        // Recursion counts once.
        if (figures.lastStack !== stack) figures.total += amount;
        figures.lastStack = stack;
      }
      if (frame === spender && wait && !func.waits.includes(wait)) func.waits.push(wait);
      callee = func;
    }
  }

  /** @param {number} id */
  #function(id) {
    return entry(this.byId, id, () => {
      const [subject, callers, callees, lines] = [run.subjects[id], new Map(), new Map(), new Map()];
      const func = { id, subject, self: 0, total: 0, calls: null, callers, callees, lines, waits: [] };
      this.functions.push(func);
      return func;
    });
  }
}

/**
 * @param {Part} part
 * @param {Stack} stack
 */
function amountIn({ first, end, strip: wanted, calls }, [, , , strip, slices, inCalls]) {
  if (wanted !== undefined && wanted !== strip) return 0;
  if (calls) {
    const chosen = inCalls.filter(([id, bar]) => id === calls.id && calls.first <= bar && bar <= calls.last);
    return chosen.reduce((sum, [, , amount]) => sum + amount, 0);
  }
  return slices.reduce((sum, [slice, amount]) => (slice >= first && slice < end ? sum + amount : sum), 0);
}

/**
 * @param {Func} func
 * @param {number} source
 * @param {number} line
 */
function lineOf(func, source, line) {
  const lines = entry(func.lines, source, () => new Map());
  return entry(lines, line, noFigures);
}

/**
 * @param {Func} caller
 * @param {Func} callee
 */
function arcOf(caller, callee) {
  const arc = entry(caller.callees, callee, noFigures);
  callee.callers.set(caller, arc);
  return arc;
}
