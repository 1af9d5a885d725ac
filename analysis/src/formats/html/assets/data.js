// What the page carries. data.rs, and the files that it names, write these shapes.

import { byId } from "./page.js";

/**
 * @typedef {string | null} Count Decimal digits, or null where nothing counted.
 * @typedef {[source: number, runs: [first: number, last: number][]]} Excerpt
 *
 * @typedef {object} Subject A function, or a group in the flame graph. All measures share them.
 * @property {string} name
 * @property {string[]} [shorter] Its forms for the narrowest of `rooms`, as far as it needs them.
 * @property {string} place
 * @property {boolean} [inlined]
 * @property {boolean} [isRecounted] Whether its calls are those of a second run.
 * @property {boolean} [callsPartial] Whether its count is only a part of its calls.
 * @property {boolean} [isGroup] Whether it is not a function.
 * @property {string} [wait] The kind of wait that the group stands for.
 * @property {string} [library] The crate or the file that it is from, unless it is the user's own.
 * @property {string} colour
 * @property {Excerpt[]} excerpts
 *
 * @typedef {object} Strip
 * @property {string} label
 * @property {[running: number, ready: number, waiting: number, parked: number][]} columns In percent.
 *
 * @typedef {object} HeapStrip
 * @property {number[]} heights For each column, in percent of the highest.
 * @property {number} highestColumn
 * @property {string} label
 *
 * @typedef {object} Timeline
 * @property {number} sliceSeconds
 * @property {number} first
 * @property {number} end The slice after the last.
 * @property {number} slicesInColumn
 * @property {Strip[]} strips
 * @property {HeapStrip | null} heap
 *
 * @typedef {object} Timed A function whose calls were timed.
 * @property {number} id
 * @property {string} name
 * @property {string} summary
 * @property {number} first The place of its first bar among all durations.
 * @property {number[]} bars
 * @property {string[]} edges
 * @property {boolean} canNarrow
 * @property {[start: number, seconds: number, label: string][]} slowest
 *
 * @typedef {object} Run
 * @property {Subject[]} subjects
 * @property {number[]} rooms
 * @property {string[]} waitKinds All that there are, whether or not the run has them.
 * @property {Record<number, {name: string, caveat: string | null, lines: Record<number, string>}>} sources
 * @property {[key: string, title: string, whole: string][]} measures
 * @property {string} asked
 * @property {number | null} top
 * @property {string} rowNoun
 * @property {string} order
 * @property {Timeline | null} timeline
 * @property {Timed[]} timed
 *
 * @typedef {[source: number, line: number, self: number, total: number, calls: Count]} LineRow
 * @typedef {[parent: number, subject: number, source?: number, line?: number]} Frame
 * @typedef {[slice: number, amount: number][]} Slices
 * @typedef {[id: number, bar: number, amount: number][]} InCalls
 * @typedef {[end: number, amount: number, spender: number, strip: number | null, slices: Slices,
 *   inCalls: InCalls]} Stack
 *
 * @typedef {object} Measure
 * @property {"seconds" | "bytes" | "count" | "other"} unit
 * @property {string} noun
 * @property {number} amount
 * @property {boolean} stacksAreEstimated
 * @property {string | null} whyWhole Why it cannot be narrowed.
 * @property {[subject: number, calls: Count, self: number, total: number, lines: LineRow[]][]} functions
 * @property {[caller: number, callee: number, calls: Count, amount: number][]} arcs
 * @property {[caller: number, callee: number][]} viaTailCalls The arcs that may skip functions.
 * @property {string[]} setApart The kinds of wait that count only when they are asked for.
 * @property {string} idleness What those are called.
 * @property {number[]} startup The subjects that the flame graph does without.
 * @property {number[]} plumbing Those that the table lists only for a search.
 * @property {Frame[]} frames A tree, each after its parent. The first is the root.
 * @property {Stack[]} stacks
 * @property {boolean} isExact Whether every stack is there, as it was recorded.
 */

/** @type {Run} */
export const run = JSON.parse(byId("data").textContent ?? "");

/** @type {Map<string, Measure>} */
const parsedMeasures = new Map();

/**
 * A measure is parsed when it is first shown, so that the others do not delay the page.
 * @param {string} key
 * @returns {Measure}
 */
export function measureData(key) {
  const measure = parsedMeasures.get(key) ?? JSON.parse(byId(`data-${key}`).textContent ?? "");
  parsedMeasures.set(key, measure);
  return measure;
}
