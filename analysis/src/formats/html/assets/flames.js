// The flame graph, with callers above their callees. Frames too narrow to see are not drawn.

import { counted, data, duration, functions, percent } from "./data.js";
import { callsOf } from "./details.js";
import { byId, element } from "./page.js";

/**
 * @typedef {import("./data.js").Func} Func
 *
 * @typedef {object} Flame
 * @property {string} name
 * @property {Func | undefined} func The root, a process and a thread have none.
 * @property {number} depth
 * @property {number} start
 * @property {number} time
 * @property {Flame | undefined} parent
 * @property {Flame[]} children
 */

const FLAME_HEIGHT = 20;
const NARROWEST = 1 / 1500;
const NARROWEST_NAMED = 1 / 70;

/** @returns {Flame[]} */
function buildFlames() {
  /** @type {Flame[]} */
  const path = [];
  return data.flames.map(([subject, depth, time]) => {
    const func = typeof subject === "number" ? functions[subject] : undefined;
    const parent = path[depth - 1];
    const before = parent?.children.at(-1);
    const start = before ? before.start + before.time : (parent?.start ?? 0);
    path[depth] = { name: func?.name ?? String(subject), func, depth, start, time, parent, children: [] };
    parent?.children.push(path[depth]);
    return path[depth];
  });
}

/** @param {Flame} flame */
function describe({ name, func, parent, time }) {
  const lines = [
    name,
    `${percent(time)} of the time (${duration(time)})${data.stacksAreEstimated ? ", estimated" : ""}`,
  ];
  if (!func) return lines;
  const link = func.callers.find((caller) => caller.other === parent?.func);
  if (link?.calls && link.calls !== func.calls) {
    return [...lines, `${counted(link.calls, "call")} from ${link.other.name}`, `${callsOf(func)} in all`];
  }
  return [...lines, callsOf(func)];
}

export class FlameGraph {
  #window = byId("flame-window");
  #all = buildFlames();
  #zoomed = this.#all[0];
  #cursor = this.#all[0];
  /** @type {Map<EventTarget | null, Flame>} */
  #drawn = new Map();
  /** @type {(func: Func) => boolean} */
  #matches = () => false;
  /** @type {Func | undefined} */
  #chosen;
  #choose;

  /** @param {(func: Func) => void} choose */
  constructor(choose) {
    this.#choose = choose;
    const kind = data.stacksAreEstimated ? "Estimated from the call graph." : "Click a frame to zoom.";
    byId("flame-note").textContent = this.#all[0].time > 0 ? kind : "No time was sampled.";
    this.#window.addEventListener("click", (event) => this.#enter(this.#drawn.get(event.target)));
    this.#window.addEventListener("mousemove", (event) =>
      showTooltip(this.#drawn.get(event.target), event.clientX, event.clientY),
    );
    this.#window.addEventListener("mouseleave", () => showTooltip());
    this.#window.addEventListener("blur", () => showTooltip());
    this.#window.addEventListener("keydown", (event) => this.#move(event));
    byId("reset").addEventListener("click", () => this.zoom());
    this.zoom();
  }

  /** @param {(func: Func) => boolean} matches */
  mark(matches) {
    this.#matches = matches;
    this.#paint();
  }

  /** @param {Func} func */
  highlight(func) {
    this.#chosen = func;
    byId("locate").toggleAttribute("disabled", !this.#widest());
    this.#paint();
  }

  /** Zooms to where the chosen function takes the most time. */
  locate() {
    this.zoom(this.#widest());
    byId("flame-panel").scrollIntoView({ block: "nearest" });
  }

  /** @param {Flame} zoomed */
  zoom(zoomed = this.#all[0]) {
    this.#zoomed = zoomed;
    this.#cursor = zoomed;
    this.#drawn.clear();
    const frames = new DocumentFragment();
    for (let above = zoomed.parent; above; above = above.parent) frames.append(this.#frame(above, 0, 1));
    let deepest = 0;
    const waiting = zoomed.time > 0 ? [zoomed] : [];
    for (const flame of waiting) {
      frames.append(this.#frame(flame, (flame.start - zoomed.start) / zoomed.time, flame.time / zoomed.time));
      deepest = flame.depth + 1;
      waiting.push(...flame.children.filter((child) => child.time / zoomed.time >= NARROWEST));
    }
    byId("flames").replaceChildren(frames);
    byId("flames").style.height = `${deepest * FLAME_HEIGHT}px`;
    byId("reset").toggleAttribute("disabled", !zoomed.parent);
    this.#window.scrollTop = (zoomed.depth - 3) * FLAME_HEIGHT;
    this.#paint();
  }

  #widest() {
    const own = this.#all.filter((flame) => flame.func && flame.func === this.#chosen);
    return own.sort((a, b) => b.time - a.time).at(0);
  }

  /** @param {Flame | undefined} flame */
  #enter(flame) {
    if (!flame) return;
    this.zoom(flame);
    if (flame.func) this.#choose(flame.func);
  }

  /** @param {KeyboardEvent} event */
  #move(event) {
    const { parent, children } = this.#cursor;
    const row = [...this.#drawn.values()].filter((flame) => flame.depth === this.#cursor.depth);
    const at = row.indexOf(this.#cursor);
    /** @type {Record<string, Flame | undefined>} */
    const moves = {
      ArrowUp: parent,
      ArrowDown: children[0],
      ArrowLeft: row[at - 1],
      ArrowRight: row[at + 1],
    };
    if (event.key === "Enter") this.#enter(this.#cursor);
    if (!(event.key in moves)) return;
    event.preventDefault();
    event.stopPropagation();
    for (const [frame, flame] of this.#drawn) {
      if (flame !== moves[event.key] || !(frame instanceof Element)) continue;
      this.#cursor = flame;
      frame.scrollIntoView({ block: "nearest" });
      showTooltip(flame, frame.getBoundingClientRect().left, frame.getBoundingClientRect().bottom);
    }
    this.#paint();
  }

  /**
   * @param {Flame} flame
   * @param {number} left
   * @param {number} width
   */
  #frame(flame, left, width) {
    const frame = element("div", "flame", width >= NARROWEST_NAMED ? flame.name : "");
    frame.classList.toggle("above", flame.depth < this.#zoomed.depth);
    Object.assign(frame.style, {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${flame.depth * FLAME_HEIGHT}px`,
    });
    if (flame.func) frame.style.setProperty("--colour", flame.func.colour);
    if (width >= NARROWEST_NAMED)
      Object.assign(frame, { role: "img", ariaLabel: describe(flame).join(", ") });
    this.#drawn.set(frame, flame);
    return frame;
  }

  #paint() {
    for (const [frame, flame] of this.#drawn) {
      if (!(frame instanceof Element)) continue;
      frame.classList.toggle("chosen", flame.func !== undefined && flame.func === this.#chosen);
      frame.classList.toggle("match", flame.func !== undefined && this.#matches(flame.func));
      frame.classList.toggle("cursor", flame === this.#cursor);
    }
  }
}

/** @param {Flame} [flame] Without one, the tooltip is hidden. */
function showTooltip(flame, x = 0, y = 0) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !flame;
  if (!flame) return;
  tooltip.replaceChildren(...describe(flame).map((line) => element("div", "", line)));
  tooltip.style.left = "0";
  const { width, height } = tooltip.getBoundingClientRect();
  tooltip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - width - 24))}px`;
  tooltip.style.top = `${y + 18 + height < innerHeight ? y + 18 : y - height - 24}px`;
}
