// A histogram for each timed function. Dragging across one narrows the other views to those calls.

import { run } from "./data.js";
import { amountText, counted } from "./figures.js";
import { bindKeys, byId, clamped, element } from "./page.js";
import { go } from "./state.js";

/**
 * @typedef {import("./data.js").Timed} Timed
 * @typedef {[first: number, last: number]} Bars
 */

const MOST_EDGE_LABELS = 8;

export class Histograms {
  /** @type {HTMLElement[][]} */
  #bars = [];
  /** @type {import("./costs.js").Part["calls"]} */
  #shown;

  constructor() {
    byId("histograms").replaceChildren(...run.timed.map((timed) => this.#histogram(timed)));
    byId("latency").hidden = run.timed.length === 0;
    byId("all-calls").addEventListener("click", () => go({ calls: "" }));
    markSlowest();
  }

  /** @param {import("./scene.js").Scene} scene */
  show({ costs }) {
    const calls = costs.part?.calls;
    this.#shown = calls;
    let note = "Drag across the bars to narrow the rest to those calls. Both scales are logarithmic.";
    run.timed.forEach((timed, at) => {
      const bars = this.#chosenIn(timed);
      mark(this.#bars[at], bars);
      if (!bars) return;
      const count = timed.bars.slice(bars[0], bars[1] + 1).reduce((sum, more) => sum + more, 0);
      const range = `${timed.edges[bars[0]]} to ${timed.edges[bars[1] + 1]}`;
      note = `${amountText(costs, costs.amount)} in the ${counted(String(count), "call")} that took ${range}.`;
    });
    byId("latency-note").textContent = note;
    byId("all-calls").toggleAttribute("disabled", !calls);
  }

  /**
   * @param {Timed} timed
   * @returns {Bars | undefined}
   */
  #chosenIn({ id, first }) {
    return this.#shown?.id === id ? [this.#shown.first - first, this.#shown.last - first] : undefined;
  }

  /** @param {Timed} timed */
  #histogram(timed) {
    const highest = Math.log1p(Math.max(...timed.bars));
    const step = Math.ceil(timed.bars.length / MOST_EDGE_LABELS);
    const bars = timed.bars.map((calls, at) => {
      const bar = element("div", "", element("span", "", at % step === 0 ? timed.edges[at] : ""));
      bar.style.setProperty("--height", `${(100 * Math.log1p(calls)) / highest}%`);
      bar.title = `${timed.edges[at]} to ${timed.edges[at + 1]}: ${counted(String(calls), "call")}`;
      return bar;
    });
    this.#bars.push(bars);
    const plot = element("div", "plot", ...bars);
    const reason = timed.canNarrow ? "" : ". No stacks are known for its calls alone.";
    if (timed.canNarrow) this.#bind(timed, plot, bars);
    const caption = [element("b", "", timed.name), " ", element("span", "faint", timed.summary + reason)];
    return element("div", "histogram", element("p", "", ...caption), plot);
  }

  /**
   * @param {Timed} timed
   * @param {HTMLElement} plot
   * @param {HTMLElement[]} bars
   */
  #bind(timed, plot, bars) {
    const last = bars.length - 1;
    const narrow = (/** @type {Bars} */ range) =>
      go({ calls: [timed.id, ...range.map((bar) => timed.first + bar)].join("."), from: "", to: "" });
    const moveThreshold = (/** @type {number} */ steps) => () =>
      narrow([clamped((this.#chosenIn(timed)?.[0] ?? 0) + steps, 0, last), last]);
    Object.assign(plot, {
      tabIndex: 0,
      role: "group",
      ariaLabel: `${timed.name}: arrows move the threshold`,
    });
    bindKeys(plot, { ArrowLeft: moveThreshold(-1), ArrowRight: moveThreshold(1) });

    plot.addEventListener("pointerdown", (down) => {
      if (down.button !== 0) return;
      const { left, width } = plot.getBoundingClientRect();
      const barAt = (/** @type {PointerEvent} */ { clientX }) =>
        clamped(Math.floor(((clientX - left) / width) * bars.length), 0, last);
      /** @type {(event: PointerEvent) => Bars} */
      const reach = (event) => [Math.min(barAt(down), barAt(event)), Math.max(barAt(down), barAt(event))];
      const dragging = new AbortController();
      const { signal } = dragging;
      const drop = (/** @type {PointerEvent} */ event) => {
        dragging.abort();
        if (event.type === "pointerup") narrow(reach(event));
        else mark(bars, this.#chosenIn(timed));
      };
      plot.setPointerCapture(down.pointerId);
      plot.addEventListener("pointermove", (event) => mark(bars, reach(event)), { signal });
      plot.addEventListener("pointerup", drop, { signal });
      plot.addEventListener("pointercancel", drop, { signal });
    });
  }
}

/**
 * @param {HTMLElement[]} bars
 * @param {Bars | undefined} range
 */
function mark(bars, range) {
  bars.forEach((bar, at) => {
    bar.classList.toggle("chosen", range !== undefined && range[0] <= at && at <= range[1]);
  });
}

/** A strip of the timeline. */
function markSlowest() {
  if (!run.timeline || run.timed.length === 0) return;
  const { first, end, sliceSeconds } = run.timeline;
  const percent = (/** @type {number} */ slices) => `${(100 * slices) / (end - first)}%`;
  const marks = run.timed.flatMap((timed) =>
    timed.slowest.map(([start, seconds, label]) => {
      const call = Object.assign(element("div", "slow-call"), { title: label });
      call.style.left = percent(start / sliceSeconds - first);
      call.style.width = percent(seconds / sliceSeconds);
      return call;
    }),
  );
  const strip = [element("span", "faint", "slowest calls"), element("div", "bands", ...marks)];
  byId("slowest").replaceChildren(...strip);
  byId("slowest").hidden = false;
}
