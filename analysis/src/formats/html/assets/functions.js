// The table of functions. Only the rows near the window exist, so its length does not matter.

import { run } from "./data.js";
import {
  amountText,
  callsOf,
  counted,
  fitCounts,
  grouped,
  percent,
  perCall,
  perCallText,
} from "./figures.js";
import { choice, nameLink, textWidth } from "./names.js";
import { bindKeys, byId, clamped, element } from "./page.js";
import { go, remember } from "./state.js";
import { markSorted, nextDirection } from "./tables.js";

/**
 * @typedef {import("./costs.js").Costs} Costs
 * @typedef {import("./costs.js").Func} Func
 * @typedef {import("./scene.js").Scene} Scene
 */

/** Rows are drawn in blocks, so that most scrolling draws nothing. */
const BLOCK = 40;

/** @type {Record<string, (a: Func, b: Func) => number>} */
const ORDERS = {
  share: (a, b) => ORDERS.self(a, b),
  // Of those that spent nothing themselves, the ones that something passed through come first.
  self: (a, b) => a.self - b.self || Math.sign(a.total) - Math.sign(b.total),
  total: (a, b) => a.total - b.total,
  calls: (a, b) => Number(a.calls ?? -1) - Number(b.calls ?? -1),
  each: (a, b) => perCall(a) - perCall(b),
  name: (a, b) => Number(a.subject.name > b.subject.name) - Number(a.subject.name < b.subject.name),
};

export class FunctionTable {
  #window = byId("function-window");
  #headings = [...this.#window.querySelectorAll("th")];
  /** @type {Scene | undefined} */
  #scene;
  /** @type {Func[]} */
  #shown = [];
  #firstDrawn = 0;
  /** Whether the rows have been rearranged since one was chosen. */
  #isRearranged = false;

  constructor() {
    for (const label of byId("functions").querySelectorAll(".row-noun")) label.textContent = run.rowNoun;
    for (const heading of this.#headings) {
      heading.addEventListener("click", () =>
        go({ sort: `${heading.dataset.key}.${nextDirection(heading)}` }),
      );
    }
    this.#window.addEventListener("scroll", () => {
      if (this.#firstToDraw() !== this.#firstDrawn) this.#draw();
      this.#rememberPosition();
    });
    const rowsInSight = () => Math.floor(this.#window.clientHeight / this.#rowHeight()) - 2;
    bindKeys(this.#window, {
      PageDown: () => this.step(rowsInSight()),
      PageUp: () => this.step(-rowsInSight()),
      End: () => this.#choose(this.#shown.at(-1), "step"),
      Home: () => this.#choose(this.#shown.at(0), "step"),
    });
    addEventListener("resize", () => this.#draw());
  }

  /**
   * @param {Scene} scene
   * @param {string | undefined} row The one to put at the top. Empty is what the address implies.
   */
  show(scene, row) {
    const before = this.#scene;
    this.#scene = scene;
    const isCleared = before?.costs === scene.costs && before.search.trim() !== "" && !scene.matches;
    if (before?.costs !== scene.costs || before.matches !== scene.matches || before.sort !== scene.sort) {
      this.#arrange();
      this.#isRearranged = true;
    }
    if (row !== undefined) {
      this.#window.scrollTop = Number(row) * this.#rowHeight();
      this.#draw();
    }
    const isNewChoice = before?.costs === scene.costs && before.chosen !== scene.chosen;
    if (row === undefined ? isNewChoice || isCleared : row === "" && scene.wanted) this.#scrollToChosen();
    this.#rememberPosition();
  }

  /**
   * Chooses the row that lies `steps` from the chosen one. If the reader has lost sight of that one,
   * or the rows have been rearranged, it is the top row on screen.
   * @param {number} steps
   * @param {string} gesture
   */
  step(steps, gesture = "step") {
    const [top, at] = [this.#topRow(), this.#chosenRow()];
    const next = at === top || (this.#isChosenInSight() && !this.#isRearranged) ? at + steps : top;
    this.#choose(this.#shown[clamped(next, 0, this.#shown.length - 1)], gesture);
  }

  /** Scrolls the page too, if the table shows the chosen row. */
  reveal() {
    if (this.#isChosenInSight()) document.getElementById("chosen-row")?.scrollIntoView({ block: "nearest" });
  }

  /** The first that is whole, give or take a pixel. */
  #topRow() {
    return Math.max(0, Math.ceil((this.#window.scrollTop - 1) / this.#rowHeight()));
  }

  #chosenRow() {
    return this.#scene?.chosen ? this.#shown.indexOf(this.#scene.chosen) : -1;
  }

  #isChosenInSight() {
    const [{ scrollTop, clientHeight }, at] = [this.#window, this.#chosenRow()];
    return at >= this.#topRow() && (at + 1) * this.#rowHeight() < scrollTop + clientHeight;
  }

  /** An address without a row shows the top of the table, or else the function that it names. */
  #rememberPosition() {
    const isImplied = !this.#scene?.wanted || this.#chosenRow() < 0 || this.#isChosenInSight();
    remember({ row: this.#topRow() === 0 && isImplied ? "" : String(this.#topRow()) });
  }

  /**
   * @param {Func | undefined} func
   * @param {string} gesture
   */
  #choose(func, gesture) {
    if (!func) return;
    go(choice(func.subject), gesture);
    this.#scrollToChosen();
    this.reveal();
  }

  #arrange() {
    if (!this.#scene) return;
    const { costs, matches, search, waitKind, sort } = this.#scene;
    const listed = costs.functions.slice(0, run.top ?? undefined);
    // A part of the run has no calls to sort by.
    const offered = this.#headings.filter((it) => !(costs.part && it.matches(".counts")));
    const [key, way] = (sort || run.order).split(".");
    const asked = offered.find((it) => it.dataset.key === key);
    const sorted = asked ?? this.#headings[1];
    const [order, direction] = [
      ORDERS[sorted.dataset.key ?? ""],
      markSorted(this.#headings, sorted, asked && way),
    ];
    const plumbing = new Set(costs.measure.plumbing);
    const isShown = (/** @type {Func} */ func) =>
      matches?.has(func) ?? (func.self > 0 || !plumbing.has(func.id));
    this.#shown = listed.filter(isShown).sort((a, b) => direction * order(a, b));

    const found = `${grouped(this.#shown.length)} of ${counted(listed.length, run.rowNoun)}`;
    const whole = this.#shown.length < listed.length ? `${found}; a search finds the rest` : "";
    byId("matches").textContent = matches ? found : whole;
    byId("no-rows").hidden = this.#shown.length > 0;
    const noMatch = `No ${waitKind ? "wait" : run.rowNoun} matches “${search}”.`;
    byId("no-rows").textContent = matches ? noMatch : "Nothing was recorded here.";
    fitCounts(this.#window, listed);
    this.#window.scrollTop = 0;
    this.#draw();
  }

  #scrollToChosen() {
    this.#isRearranged = false;
    const height = this.#rowHeight();
    const top = this.#chosenRow() * height;
    const lowest = top + height + this.#headings[0].offsetHeight - this.#window.clientHeight;
    if (top >= 0) this.#window.scrollTop = clamped(this.#window.scrollTop, Math.ceil(lowest), top);
    this.#draw();
  }

  /** Measured, since fonts and zooming change it. */
  #rowHeight() {
    return byId("row-gauge").getBoundingClientRect().height;
  }

  #firstToDraw() {
    return Math.max(0, Math.floor(this.#window.scrollTop / this.#rowHeight() / BLOCK) - 1) * BLOCK;
  }

  #draw() {
    const scene = this.#scene;
    if (!scene) return;
    this.#firstDrawn = this.#firstToDraw();
    const width = textWidth(this.#headings[this.#headings.length - 1]);
    const rows = this.#shown.slice(this.#firstDrawn, this.#firstDrawn + 3 * BLOCK);
    const after = this.#shown.length - this.#firstDrawn - rows.length;
    byId("rows").replaceChildren(
      ...spacer(this.#firstDrawn * this.#rowHeight()),
      ...rows.map((func) => functionRow(scene, func, width)),
      ...spacer(after * this.#rowHeight()),
    );
  }
}

/**
 * @param {Scene} scene
 * @param {Func} func
 * @param {number} width
 */
function functionRow({ costs, chosen }, func, width) {
  const share = element("td", "figure share", percent(costs, func.self));
  share.style.setProperty("--share", percent(costs, func.self));
  /** @type {(className: string, figure: string) => HTMLElement} */
  const cell = (className, figure) =>
    element("td", className + (/[1-9]/.test(figure) ? "" : " faint"), figure);
  const place = element("span", "place", func.subject.place.replace(/.*\//, ""));
  const row = element(
    "tr",
    "",
    share,
    cell("figure", amountText(costs, func.self)),
    cell("figure", amountText(costs, func.total)),
    cell("figure counts", callsOf(func)),
    cell("figure counts", perCallText(costs, func)),
    element("td", "name", element("div", "", nameLink(func.subject, width, func.waits), place)),
  );
  row.ariaSelected = String(func === chosen);
  if (func === chosen) row.id = "chosen-row";
  row.addEventListener("click", (event) => {
    if (!(event.target instanceof Element && event.target.closest("a"))) go(choice(func.subject));
  });
  return row;
}

/** @param {number} height */
function spacer(height) {
  const row = element("tr", "");
  row.style.height = `${height}px`;
  return height > 0 ? [row] : [];
}
