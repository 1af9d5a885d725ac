// The frames of the flame graph: those of a measure, without their lines and the start-up.

import { entry } from "./costs.js";
import { run } from "./data.js";

/**
 * @typedef {object} Flame
 * @property {number} id Its place among the run's subjects.
 * @property {number} depth
 * @property {number} amount
 * @property {Flame | undefined} parent
 * @property {Map<number, Flame> | undefined} children
 * @property {Set<number>} [folded] The functions that it stands for, if it is a fold.
 */

/** A fold hides at least this many levels. */
const SHALLOWEST_FOLD = 4;
/** A folded frame passes at least this part of its amount on to the user's code, */
const LEAST_HANDED_ON = 0.1;
/** and spends less than this share of the whole itself. */
const MOST_SPENT = 0.02;

/**
 * Every flame, the root first.
 * @param {import("./costs.js").Costs} costs
 */
export function flamesOf({ measure: { frames, startup }, beneath }) {
  const isStartup = new Set(startup);
  /** @type {Flame[]} */
  const flames = [{ id: frames[0][1], depth: 0, amount: beneath[0], parent: undefined, children: undefined }];
  const flameOf = new Array(frames.length).fill(flames[0]);
  frames.forEach(([parentFrame, id], frame) => {
    /** @type {Flame} */
    const parent = flameOf[parentFrame];
    flameOf[frame] = parent;
    if (frame === 0 || beneath[frame] === 0 || (isStartup.has(id) && run.subjects[parent.id].isGroup)) return;
    flameOf[frame] = addFlame(flames, parent, id, beneath[frame]);
  });
  return flames;
}

/**
 * @param {Flame[]} flames
 * @param {Flame} parent
 * @param {number} id
 * @param {number} amount
 */
function addFlame(flames, parent, id, amount) {
  parent.children ??= new Map();
  const flame = entry(parent.children, id, () => {
    flames.push({ id, depth: parent.depth + 1, amount: 0, parent, children: undefined });
    return flames[flames.length - 1];
  });
  flame.amount += amount;
  return flame;
}

/**
 * The same flames, with one for each tower of library frames that leads to the user's code, as an
 * executor or a thread pool has. Without such a tower, `flames` itself.
 * @param {Flame[]} flames
 */
export function withFolds(flames) {
  const heights = towerHeights(flames);
  if (![...heights.values()].some((height) => height >= SHALLOWEST_FOLD)) return flames;
  /** @type {Flame[]} */
  const fewer = [{ ...flames[0], children: undefined }];
  const [heirs, inFolds] = [new Map([[flames[0], fewer[0]]]), new Set()];
  for (const flame of flames.slice(1)) {
    const parent = heirs.get(flame.parent ?? flames[0]) ?? fewer[0];
    const height = heights.get(flame) ?? 0;
    const isContinued = height > 0 && inFolds.has(flame.parent);
    const heir = isContinued ? parent : addFlame(fewer, parent, flame.id, flame.amount);
    heirs.set(flame, heir);
    if (!isContinued && height < SHALLOWEST_FOLD) continue;
    heir.folded ??= new Set();
    heir.folded.add(flame.id);
    inFolds.add(flame);
  }
  return fewer;
}

/**
 * For each flame that could be folded, the most such levels that start with it.
 * @param {Flame[]} flames
 */
function towerHeights(flames) {
  /** @type {[Map<Flame, number>, Map<Flame, number>]} */
  const [heights, owns] = [new Map(), new Map()];
  for (const flame of flames.toReversed()) {
    let [own, spent, height] = [0, flame.amount, 0];
    for (const child of flame.children?.values() ?? []) {
      own += owns.get(child) ?? 0;
      spent -= child.amount;
      height = Math.max(height, heights.get(child) ?? 0);
    }
    const { isGroup, library } = run.subjects[flame.id];
    owns.set(flame, isGroup || library ? own : flame.amount);
    const isConduit = own >= LEAST_HANDED_ON * flame.amount && spent < MOST_SPENT * flames[0].amount;
    if (library && isConduit) heights.set(flame, height + 1);
  }
  return heights;
}

/**
 * The subjects that a flame stands for.
 * @param {Flame} flame
 */
export function idsOf({ id, folded }) {
  return folded ? [...folded] : [id];
}

/**
 * The widest first.
 * @param {Flame} flame
 */
export function childrenOf(flame) {
  return [...(flame.children?.values() ?? [])].sort((a, b) => b.amount - a.amount);
}

/**
 * The way from the root to a flame.
 * @param {Flame} flame
 */
export function pathTo(flame) {
  const ids = [];
  for (let at = flame; at.parent; at = at.parent) ids.push(at.id);
  return ids.reverse().join(".");
}

/**
 * The flame of the last function on a path that has one. Stacks differ a little between measures,
 * so of several it is the one whose own path is most alike, and then the widest.
 * @param {Flame[]} flames
 * @param {string} path
 */
export function flameAt(flames, path) {
  const ids = path.split(".").map((id) => Number.parseInt(id, 10));
  const present = new Set(path ? flames.map(({ id }) => id) : []);
  const wanted = ids.slice(0, ids.findLastIndex((id) => present.has(id)) + 1);
  const likeness = (/** @type {Flame} */ flame) => {
    let shared = 0;
    for (let at = flame; at.parent; at = at.parent) shared += Number(wanted.includes(at.id));
    return pathTo(flame) === path ? Infinity : 2 * Math.min(shared, wanted.length) - flame.depth;
  };
  const rivals = flames.filter(({ id }) => id === wanted.at(-1));
  const ranked = rivals.map((flame) => ({ flame, likeness: likeness(flame) }));
  ranked.sort((a, b) => b.likeness - a.likeness || b.flame.amount - a.flame.amount);
  return ranked.at(0)?.flame ?? flames[0];
}
