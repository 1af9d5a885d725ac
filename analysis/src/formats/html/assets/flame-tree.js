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
 */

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
    parent.children ??= new Map();
    flameOf[frame] = entry(parent.children, id, () => {
      flames.push({ id, depth: parent.depth + 1, amount: 0, parent, children: undefined });
      return flames[flames.length - 1];
    });
    flameOf[frame].amount += beneath[frame];
  });
  return flames;
}

/**
 * The widest first.
 * @param {Flame} flame
 */
export function childrenOf(flame) {
  return [...(flame.children?.values() ?? [])].sort((a, b) => b.amount - a.amount);
}

/**
 * The way from the root to a flame, which holds in every measure and every part of the run.
 * @param {Flame} flame
 */
export function pathTo(flame) {
  const ids = [];
  for (let at = flame; at.parent; at = at.parent) ids.push(at.id);
  return ids.reverse().join(".");
}

/**
 * As far as a path leads.
 * @param {Flame} root
 * @param {string} path
 */
export function flameAt(root, path) {
  let flame = root;
  for (const id of path.split(".")) {
    const child = flame.children?.get(Number.parseInt(id, 10));
    if (!child) break;
    flame = child;
  }
  return flame;
}
