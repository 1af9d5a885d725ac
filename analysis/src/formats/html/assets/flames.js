// The flame graph, with callers above their callees. Frames too narrow to see are not drawn.

import { run } from "./data.js";
import { amountText, callsText, counted, grouped, percent } from "./figures.js";
import { childrenOf, flameAt, flamesOf, idsOf, pathTo, withFolds } from "./flame-tree.js";
import { choice, fitted } from "./names.js";
import { bindKeys, byId, element } from "./page.js";
import { endGesture, go } from "./state.js";

/**
 * @typedef {import("./costs.js").Costs} Costs
 * @typedef {import("./flame-tree.js").Flame} Flame
 * @typedef {import("./scene.js").Scene} Scene
 */

const FLAME_HEIGHT = 20;
const NARROWEST = 1 / 1500;
const NARROWEST_NAMED = 1 / 70;

export class FlameGraph {
  #window = byId("flame-window");
  #scene;
  /** @type {Flame[]} */
  #all = [];
  #zoomed;
  #cursor;
  /** Whether it has the keys only because a function was located. */
  #hasBorrowedKeys = false;
  /** @type {Map<EventTarget | null, Flame>} */
  #drawn = new Map();

  /** @param {Scene} scene */
  constructor(scene) {
    this.#scene = scene;
    this.#grow();
    this.#zoomed = this.#cursor = flameAt(this.#all, scene.zoom);
    this.#window.addEventListener("click", (event) => enter(this.#drawn.get(event.target)));
    this.#window.addEventListener("mousemove", ({ target, clientX, clientY }) => {
      const flame = this.#drawn.get(target);
      showTooltip(flame && describe(this.#scene.costs, flame), clientX, clientY);
    });
    this.#window.addEventListener("mouseleave", () => showTooltip());
    this.#window.addEventListener("blur", () => {
      this.#hasBorrowedKeys = false;
      showTooltip();
    });
    bindKeys(this.#window, {
      Enter: () => enter(this.#cursor),
      ArrowUp: () => this.#moveTo(this.#cursor.parent),
      ArrowDown: () => this.#moveTo(childrenOf(this.#cursor)[0]),
      ArrowLeft: () => this.#moveAlong(-1),
      ArrowRight: () => this.#moveAlong(1),
    });
    byId("reset").addEventListener("click", () => {
      go({ zoom: "" });
      this.#window.focus();
    });
    byId("fold").addEventListener("click", () => go({ unfolded: this.#scene.isUnfolded ? "" : "yes" }));
    this.#draw();
  }

  /** @param {Scene} scene */
  show(scene) {
    const [{ costs, matches, waitKind, zoom }, before] = [scene, this.#scene];
    this.#scene = scene;
    const isRegrown = costs !== before.costs || scene.isUnfolded !== before.isUnfolded;
    if (isRegrown) this.#grow();
    const zoomed = isRegrown || zoom !== before.zoom ? flameAt(this.#all, zoom) : this.#zoomed;
    if (zoomed !== this.#zoomed) {
      this.#zoomed = this.#cursor = zoomed;
      this.#draw();
    }
    const { noun, stacksAreEstimated } = costs.measure;
    const kind = stacksAreEstimated ? "Estimated from the call graph." : "Click a frame to zoom.";
    byId("flame-note").textContent = this.#all[0].amount > 0 ? kind : "There is nothing to draw.";
    byId("flame-matches").textContent = matches
      ? `Matches: ${percent(costs, costs.amountBeneath(matches, waitKind))} of the ${noun}`
      : "";
    byId("locate").toggleAttribute("disabled", !this.#widest());
    this.#paint();
  }

  /** Zooms to where the chosen function is widest, and takes the keys. */
  locate() {
    const widest = this.#widest();
    if (!widest) return;
    if (widest.folded) go({ unfolded: "yes" }, "locate");
    go({ zoom: pathTo(this.#widest() ?? widest) }, "locate");
    endGesture();
    byId("flame-panel").scrollIntoView({ block: "nearest" });
    this.#hasBorrowedKeys ||= document.activeElement !== this.#window;
    this.#window.focus({ preventScroll: true });
  }

  handBackKeys() {
    if (this.#hasBorrowedKeys) this.#window.blur();
  }

  #grow() {
    const all = flamesOf(this.#scene.costs);
    const fewer = withFolds(all);
    this.#all = this.#scene.isUnfolded ? all : fewer;
    Object.assign(byId("fold"), { hidden: fewer === all, ariaPressed: String(!this.#scene.isUnfolded) });
  }

  #widest() {
    const id = this.#scene.chosen?.id ?? -1;
    const own = this.#all.filter((flame) => flame.id === id || flame.folded?.has(id));
    return own.sort((a, b) => b.amount - a.amount).at(0);
  }

  /** @param {number} steps */
  #moveAlong(steps) {
    const row = [...this.#drawn.values()].filter((flame) => flame.depth === this.#cursor.depth);
    this.#moveTo(row[row.indexOf(this.#cursor) + steps]);
  }

  /** @param {Flame | undefined} wanted */
  #moveTo(wanted) {
    for (const [frame, flame] of this.#drawn) {
      if (flame !== wanted || !(frame instanceof Element)) continue;
      this.#cursor = flame;
      frame.scrollIntoView({ block: "nearest" });
      const { left, bottom } = frame.getBoundingClientRect();
      showTooltip(describe(this.#scene.costs, flame), left, bottom);
    }
    this.#paint();
  }

  #draw() {
    const [zoomed, pixels] = [this.#zoomed, byId("flames").clientWidth];
    this.#drawn.clear();
    showTooltip();
    const frames = new DocumentFragment();
    for (let above = zoomed.parent; above; above = above.parent)
      frames.append(this.#frame(above, 0, 1, pixels));
    const waiting = zoomed.amount > 0 ? [{ flame: zoomed, left: 0, width: 1 }] : [];
    for (let { flame, left, width } of waiting) {
      frames.append(this.#frame(flame, left, width, pixels));
      for (const child of childrenOf(flame)) {
        const width = child.amount / zoomed.amount;
        if (width >= NARROWEST) waiting.push({ flame: child, left, width });
        left += width;
      }
    }
    byId("flames").replaceChildren(frames);
    byId("flames").style.height = `${((waiting.at(-1)?.flame.depth ?? -1) + 1) * FLAME_HEIGHT}px`;
    byId("reset").toggleAttribute("disabled", !zoomed.parent);
    this.#window.scrollTop = (zoomed.depth - 3) * FLAME_HEIGHT;
  }

  /**
   * @param {Flame} flame
   * @param {number} left
   * @param {number} width
   * @param {number} pixels Of the whole graph.
   */
  #frame(flame, left, width, pixels) {
    const subject = run.subjects[flame.id];
    const name = () => (flame.folded ? foldName(flame) : fitted(subject, width * pixels));
    const frame = element(
      "div",
      flame.folded ? "flame fold" : "flame",
      width >= NARROWEST_NAMED ? name() : "",
    );
    frame.classList.toggle("above", flame.depth < this.#zoomed.depth);
    Object.assign(frame.style, {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${flame.depth * FLAME_HEIGHT}px`,
    });
    frame.style.setProperty("--colour", subject.colour);
    if (width >= NARROWEST_NAMED) {
      Object.assign(frame, { role: "img", ariaLabel: describe(this.#scene.costs, flame).join(", ") });
    }
    this.#drawn.set(frame, flame);
    return frame;
  }

  #paint() {
    const { costs, chosen, matches, waitKind } = this.#scene;
    for (const [frame, flame] of this.#drawn) {
      if (!(frame instanceof Element)) continue;
      const functions = idsOf(flame).flatMap((id) => costs.byId.get(id) ?? []);
      const isSoughtWait = waitKind !== undefined && run.subjects[flame.id].wait === waitKind;
      frame.classList.toggle(
        "chosen",
        functions.some((func) => func === chosen),
      );
      frame.classList.toggle("match", isSoughtWait || functions.some((func) => matches?.has(func)));
      frame.classList.toggle("cursor", flame === this.#cursor);
    }
  }
}

/** @param {Flame | undefined} flame */
function enter(flame) {
  if (!flame) return;
  const subject = run.subjects[flame.id];
  if (flame.folded) go({ zoom: pathTo(flame), unfolded: "yes" });
  else go({ zoom: pathTo(flame), ...(subject.isGroup ? {} : choice(subject)) });
}

/** @param {Flame} flame */
function foldName(flame) {
  const libraries = new Set(idsOf(flame).map((id) => run.subjects[id].library));
  return `⋯ ${counted(idsOf(flame).length, "function")} of ${[...libraries].join(", ")}`;
}

/**
 * @param {Costs} costs
 * @param {Flame} flame
 */
function describe(costs, flame) {
  const { id, parent, amount, folded } = flame;
  const { noun, stacksAreEstimated } = costs.measure;
  const share = `${percent(costs, amount)} of the ${noun} (${amountText(costs, amount)})`;
  const lines = [
    folded ? foldName(flame) : run.subjects[id].name,
    stacksAreEstimated ? `${share}, estimated` : share,
  ];
  if (folded) return [...lines, "Click to unfold"];
  const [func, caller] = [id, parent && !parent.folded ? parent.id : -1].map((it) => costs.byId.get(it));
  if (!func || costs.part) return lines;
  if (func.calls === null) return [...lines, callsText(costs, func)];
  // Calls are counted by caller, and not by stack.
  lines.push(`${callsText(costs, func)} in all stacks`);
  const calls = caller && func.callers.get(caller)?.calls;
  if (calls && calls !== func.calls) lines.push(`${grouped(calls)} of them from ${caller.subject.name}`);
  return lines;
}

/** @param {string[]} [lines] Without them, the tooltip is hidden. */
function showTooltip(lines, x = 0, y = 0) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !lines;
  if (!lines) return;
  tooltip.replaceChildren(...lines.map((line) => element("div", "", line)));
  tooltip.style.left = "0";
  const { width, height } = tooltip.getBoundingClientRect();
  tooltip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - width - 24))}px`;
  tooltip.style.top = `${y + 18 + height < innerHeight ? y + 18 : y - height - 24}px`;
}
