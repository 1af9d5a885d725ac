// A strip for each thread, running or waiting, and one for the heap. Dragging across them narrows the other views.

import { amountText, seconds } from "./figures.js";
import { bindKeys, byId, clamped, element, rove } from "./page.js";
import { go } from "./state.js";

/**
 * @typedef {import("./data.js").Timeline} Timeline
 * @typedef {import("./scene.js").Scene} Scene
 * @typedef {{first: number, end: number}} TimeRange In slices.
 */

export const WHOLE_RUN = { from: "", to: "", strip: "", calls: "" };

/** An arrow moves an edge by this part of the run. With Shift, it moves by one slice. */
const ARROW_STEP = 1 / 50;
/** In pixels. Anything shorter is a click. */
const SHORTEST_DRAG = 3;
const MOST_TICKS = 8;
/** From the bottom of a strip up, as in its columns. */
const BANDS = ["running", "ready", "waiting", "parked"];

export class Strips {
  #timeline;
  #track = byId("track");
  /** @type {TimeRange} */
  #range;
  #labels;

  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.#timeline = this.#range = timeline;
    this.#labels = timeline.strips.map(({ label }, strip) => {
      // The threads of a pool differ only in their numbers, so those are never cut.
      const [name, number = ""] = label.split(/ \(thread (\d+)\)$/);
      const button = element("button", "", element("span", "", name), element("span", "number", number));
      Object.assign(button, { title: `Show only ${label}`, tabIndex: strip === 0 ? 0 : -1 });
      button.addEventListener("click", () =>
        go({ strip: button.ariaPressed === "true" ? "" : `${strip + 1}` }),
      );
      return button;
    });
    const rows = timeline.strips.map(({ columns }, strip) => {
      const bands = BANDS.map((name, at) =>
        band(
          name,
          columns.map((parts) => parts.slice(0, at + 1).reduce((sum, part) => sum + part)),
        ),
      ).reverse();
      const length = timeline.end - timeline.first;
      for (const it of bands)
        it.style.width = `${(100 * columns.length * timeline.slicesInColumn) / length}%`;
      return element("div", "strip", this.#labels[strip], element("div", "bands", ...bands));
    });
    byId("strips").replaceChildren(...rows);
    if (timeline.heap) drawHeap(timeline.heap);
    byId("axis").replaceChildren(...this.#ticks());
    byId("timeline").hidden = false;

    rove(byId("strips"));
    byId("lanes").addEventListener("pointerdown", (event) => this.#drag(event));
    this.#bindEdge(byId("from"), (slice, { end }) => ({ first: Math.min(slice, end - 1), end }));
    this.#bindEdge(byId("to"), (slice, { first }) => ({ first, end: Math.max(slice, first + 1) }));
    byId("whole").addEventListener("click", () => {
      go(WHOLE_RUN);
      byId("from").focus();
    });
  }

  /** @param {Scene} scene */
  show({ costs }) {
    const { part, measure } = costs;
    this.#mark(part ?? this.#timeline);
    this.#labels.forEach((label, strip) => {
      label.ariaPressed = String(strip === part?.strip);
    });
    byId("lanes").inert = measure.whyWhole !== null;
    byId("whole").toggleAttribute("disabled", !part);
    const range = part?.calls ? undefined : part;
    byId("timeline-note").textContent = range
      ? `${amountText(costs, costs.amount)} from ${this.#moment(range.first)} to ${this.#moment(range.end)}. ` +
        "Calls are left out: they are counted for the whole run."
      : (measure.whyWhole ?? "Drag across a time range, or choose a thread, to narrow the rest.");
  }

  /** @param {number} slice */
  #moment(slice) {
    return seconds(slice * this.#timeline.sliceSeconds);
  }

  /** @param {number} slice */
  #position(slice) {
    const { first, end } = this.#timeline;
    return `${(100 * (slice - first)) / (end - first)}%`;
  }

  #ticks() {
    const { first, end, sliceSeconds } = this.#timeline;
    const least = ((end - first) * sliceSeconds) / MOST_TICKS;
    const steps = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(least)));
    const step = (steps.find((it) => it >= least) ?? least) / sliceSeconds;
    const ticks = [];
    for (let slice = Math.ceil(first / step) * step; slice < end - step / 3; slice += step) {
      const tick = element("span", "", `${Number((slice * sliceSeconds).toPrecision(8))}s`);
      tick.style.left = this.#position(slice);
      ticks.push(tick);
    }
    return ticks;
  }

  /** @param {TimeRange} range */
  #mark(range) {
    this.#range = range;
    for (const [id, slice] of Object.entries({ from: range.first, to: range.end })) {
      this.#track.style.setProperty(`--${id}`, this.#position(slice));
      const [ariaValueMin, ariaValueMax] = [this.#timeline.first, this.#timeline.end];
      Object.assign(byId(id), {
        ariaValueMin,
        ariaValueMax,
        ariaValueNow: slice,
        ariaValueText: this.#moment(slice),
      });
    }
  }

  /**
   * @param {TimeRange} range
   * @param {string} [gesture]
   */
  #narrow({ first, end }, gesture) {
    const from = first > this.#timeline.first ? this.#moment(first) : "";
    go({ calls: "", from, to: end < this.#timeline.end ? this.#moment(end) : "" }, gesture);
  }

  /**
   * @param {HTMLElement} edge
   * @param {(slice: number, range: TimeRange) => TimeRange} moved
   */
  #bindEdge(edge, moved) {
    const { first, end } = this.#timeline;
    const move = (/** @type {number} */ steps) => (/** @type {KeyboardEvent} */ event) => {
      const step = event.shiftKey ? 1 : Math.ceil((end - first) * ARROW_STEP);
      const slice = clamped(Number(edge.ariaValueNow) + steps * step, first, end);
      this.#narrow(moved(slice, this.#range), edge.id);
    };
    bindKeys(edge, {
      ArrowLeft: move(-1),
      ArrowRight: move(1),
      PageDown: move(-5),
      PageUp: move(5),
      Home: move(-Infinity),
      End: move(Infinity),
    });
  }

  /**
   * From an edge, that edge moves. From anywhere else, a new time range begins.
   * @param {PointerEvent} down
   */
  #drag(down) {
    const { left, width } = this.#track.getBoundingClientRect();
    if (down.button !== 0 || !(down.target instanceof Element) || down.target.closest("button")) return;
    if (down.clientX > left + width + 2 * SHORTEST_DRAG) return;
    const { first, end } = this.#timeline;
    const sliceAt = (/** @type {PointerEvent} */ { clientX }) =>
      clamped(Math.round(first + ((clientX - left) / width) * (end - first)), first, end);
    const before = this.#range;
    const anchor = { from: before.end, to: before.first }[down.target.id] ?? sliceAt(down);

    const [lanes, dragging] = [byId("lanes"), new AbortController()];
    const { signal } = dragging;
    const follow = (/** @type {PointerEvent} */ event) => {
      const slice = sliceAt(event);
      const isDrag = slice !== anchor && Math.abs(event.clientX - down.clientX) >= SHORTEST_DRAG;
      this.#mark(isDrag ? { first: Math.min(anchor, slice), end: Math.max(anchor, slice) } : before);
    };
    const drop = (/** @type {PointerEvent} */ event) => {
      dragging.abort();
      if (event.type === "pointerup") follow(event);
      else this.#mark(before);
      if (this.#range !== before) this.#narrow(this.#range);
    };
    lanes.setPointerCapture(down.pointerId);
    lanes.addEventListener("pointermove", follow, { signal });
    lanes.addEventListener("pointerup", drop, { signal });
    lanes.addEventListener("pointercancel", drop, { signal });
  }
}

/** @param {import("./data.js").HeapStrip} heap */
function drawHeap({ heights, highestColumn, label }) {
  const place = (highestColumn + 0.5) / heights.length;
  const mark = element("span", place > 0.5 ? "peak late" : "peak", label);
  if (place > 0.5) mark.style.right = `${100 * (1 - place)}%`;
  else mark.style.left = `${100 * place}%`;
  const curve = element("div", "bands", band("live", heights), mark);
  byId("heap").replaceChildren(element("span", "faint", "live heap"), curve);
  byId("heap").hidden = false;
}

/**
 * @param {string} className
 * @param {number[]} heights In percent, for each column.
 */
function band(className, heights) {
  const corners = heights.flatMap((height, column) =>
    [column, column + 1].map((edge) => `${(100 * edge) / heights.length}% ${100 - height}%`),
  );
  const made = element("div", className);
  made.style.clipPath = `polygon(0 100%, ${corners.join(", ")}, 100% 100%)`;
  return made;
}
