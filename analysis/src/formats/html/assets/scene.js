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
 * @property {string | undefined} wanted The name of the function that was asked for.
 * @property {Func | undefined} chosen
 * @property {string} zoom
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
  const matches = isSame && before.search === search ? before.matches : matching(costs, search);
  const wanted = state.function || state.inlined || undefined;
  const chosen = wanted ? named(costs, wanted, !state.function) : costs.functions[0];
  return { measure, costs, search, matches, wanted, chosen, zoom: state.zoom ?? "", refusals };
}

/**
 * @param {State} state
 * @param {string | null} whyWhole
 * @param {string[]} refusals
 * @returns {Part | undefined}
 */
function partOf({ from, to, strip: number }, whyWhole, refusals) {
  if (!(from || to || number)) return undefined;
  const refuse = (/** @type {string | null} */ reason) =>
    void refusals.push(`${reason} The whole run is shown.`);
  if (!run.timeline || whyWhole) return refuse(whyWhole);

  const { sliceSeconds, strips, ...whole } = run.timeline;
  const slice = (/** @type {string} */ moment) => Math.round(Number(moment.replace(/s$/, "")) / sliceSeconds);
  const first = clamped(from ? slice(from) : whole.first, whole.first, whole.end);
  const end = clamped(to ? slice(to) : whole.end, whole.first, whole.end);
  const strip = number ? Number(number) - 1 : undefined;
  if (strip !== undefined && !strips[strip]) return refuse(`The timeline has no strip “${number}”.`);
  return first < end ? { first, end, strip } : refuse("That time range is not in this profile.");
}

/**
 * @param {Costs} costs
 * @param {string} search
 */
function matching(costs, search) {
  const words = search.toLowerCase().split(" ").filter(Boolean);
  const matches = (/** @type {Func} */ { subject }) => {
    const text = `${subject.name} ${subject.place}`.toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return words.length > 0 ? new Set(costs.functions.filter(matches)) : undefined;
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
