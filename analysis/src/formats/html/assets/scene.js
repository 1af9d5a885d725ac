// Turns the state into what the views draw. What a change leaves alone stays the same object.

import { Costs } from "./costs.js";
import { measureData, run } from "./data.js";
import { clamped } from "./page.js";

/**
 * @typedef {import("./costs.js").Func} Func
 * @typedef {import("./costs.js").Part} Part
 * @typedef {import("./state.js").State} State
 *
 * @typedef {object} Scene
 * @property {string} measure
 * @property {Costs} costs
 * @property {string} search
 * @property {Set<Func> | undefined} matches Without a search there are none.
 * @property {string | undefined} waitKind The kind of wait that the search names.
 * @property {string} sort As `column.direction`, or empty.
 * @property {string | undefined} wanted The name of the function that was asked for.
 * @property {Func | undefined} chosen
 * @property {string} zoom
 * @property {boolean} isUnfolded Whether every frame of a library has a flame of its own.
 * @property {string[]} refusals What was asked for and is not shown.
 */

/**
 * @param {State} state
 * @param {Scene | undefined} before
 * @returns {Scene}
 */
export function sceneOf(state, before) {
  /** @type {string[]} */
  const refusals = [];
  const isKnown = run.measures.some(([key]) => key === state.measure);
  if (state.measure && !isKnown) refusals.push(`This profile has no measure “${state.measure}”.`);
  const measure = (isKnown && state.measure) || run.asked;
  const part = partOf(state, measureData(measure).whyWhole, refusals);
  const withParked = Boolean(state.parked);

  const isSame =
    before?.measure === measure &&
    before.costs.withParked === withParked &&
    JSON.stringify(before.costs.part) === JSON.stringify(part);
  const costs = isSame ? before.costs : new Costs(measureData(measure), part, withParked);
  const search = state.search ?? "";
  const { matches, waitKind } = isSame && before.search === search ? before : matching(costs, search);
  const wanted = state.function || state.inlined || undefined;
  const chosen = wanted ? named(costs, wanted, !state.function) : costs.functions[0];
  if (wanted && !chosen) refusals.push(`${absence(costs, wanted)}.`);
  const [{ sort = "", zoom = "" }, isUnfolded] = [state, Boolean(state.unfolded)];
  return { measure, costs, search, matches, waitKind, sort, wanted, chosen, zoom, isUnfolded, refusals };
}

/**
 * Why no function is chosen.
 * @param {Costs} costs
 * @param {string | undefined} wanted
 */
export function absence(costs, wanted) {
  const isElsewhere = run.subjects.some(({ name }) => name === wanted);
  const part = costs.part ? "part of the run" : "measure";
  if (!wanted) return `No function is in this ${costs.part ? part : "profile"}`;
  return `“${wanted}” is not in this ${isElsewhere ? part : "profile"}`;
}

/**
 * @param {State} state
 * @param {string | null} whyWhole
 * @param {string[]} refusals
 * @returns {Part | undefined}
 */
function partOf({ from, to, strip: number, calls }, whyWhole, refusals) {
  if (!(from || to || number || calls)) return undefined;
  const refuse = (/** @type {string | null} */ reason) =>
    void refusals.push(`${reason} The whole run is shown.`);
  if (!run.timeline || whyWhole) return refuse(whyWhole);

  const { sliceSeconds, strips, ...whole } = run.timeline;
  const slice = (/** @type {string} */ moment) => Math.round(Number(moment.replace(/s$/, "")) / sliceSeconds);
  const first = clamped(from ? slice(from) : whole.first, whole.first, whole.end);
  const end = clamped(to ? slice(to) : whole.end, whole.first, whole.end);
  const strip = number ? Number(number) - 1 : undefined;
  if (strip !== undefined && !strips[strip]) return refuse(`The timeline has no strip “${number}”.`);
  if (calls) {
    const [id, firstBar, last] = calls.split(".").map(Number);
    const timed = run.timed.find((it) => it.id === id);
    const fits =
      timed && timed.first <= firstBar && firstBar <= last && last < timed.first + timed.bars.length;
    if (!fits) return refuse("Those timed calls are not in this profile.");
    return { first: whole.first, end: whole.end, strip, calls: { id, first: firstBar, last } };
  }
  return first < end ? { first, end, strip } : refuse("That time range is not in this profile.");
}

/**
 * Among waits, `lock` means that kind of wait, and not `block_on` or `clock_nanosleep`.
 * @param {Costs} costs
 * @param {string} search
 */
function matching(costs, search) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const waitKind = words.find((word) => costs.hasWaits && run.waitKinds.includes(word));
  const matches = (/** @type {Func} */ { subject, waits }) => {
    const text = `${subject.name} ${subject.place}`.toLowerCase();
    return words.every((word) => (word === waitKind ? waits : text).includes(word));
  };
  return { matches: words.length > 0 ? new Set(costs.functions.filter(matches)) : undefined, waitKind };
}

/**
 * A function and its inlined copies stand in for each other, and a namesake needs no place.
 * @param {Costs} costs
 * @param {string} name
 * @param {boolean} inlined
 */
function named(costs, name, inlined) {
  const namesakes = costs.functions.filter(({ subject }) => subject.name === name);
  return (
    namesakes.find(({ subject }) => Boolean(subject.inlined) === inlined) ??
    namesakes.at(0) ??
    costs.functions.find(({ subject }) => subject.name.startsWith(`${name} (`))
  );
}
