// The table of functions. Only the rows near the window exist, so its length does not matter.

import { briefDuration, counted, data, duration, fitCounts, functions, grouped } from "./data.js";
import { nameLink, percent, timePerCall } from "./data.js";
import { byId, element, markSorted } from "./page.js";

/** @typedef {import("./data.js").Func} Func */

const ROW_HEIGHT = 26;
/** Rows are drawn in blocks, so that most scrolling draws nothing. */
const BLOCK = 60;

/** @type {Record<string, (a: Func, b: Func) => number>} */
const ORDERS = {
  share: (a, b) => a.self - b.self,
  self: (a, b) => a.self - b.self,
  total: (a, b) => a.total - b.total,
  calls: (a, b) => Number(a.calls ?? -1) - Number(b.calls ?? -1),
  each: (a, b) => timePerCall(a) - timePerCall(b),
  name: (a, b) => Number(a.name > b.name) - Number(a.name < b.name),
};

export class FunctionTable {
  #window = byId("function-window");
  /** Of those with no self time, the ones that time passed through come first. */
  #sorted = functions.slice(0, data.listed).sort((a, b) => Math.sign(b.total) - Math.sign(a.total));
  #shown = this.#sorted;
  #firstDrawn = 0;
  /** @type {(func: Func) => boolean} */
  #matches = () => true;
  /** @type {Func | undefined} */
  #chosen;
  #choose;

  /** @param {(func: Func) => void} choose */
  constructor(choose) {
    this.#choose = choose;
    fitCounts(this.#window, this.#sorted);
    const headings = this.#window.querySelectorAll("th");
    for (const heading of headings) heading.addEventListener("click", () => this.#sort(heading));
    markSorted(headings[1]);
    this.#window.addEventListener("scroll", () => {
      if (this.#firstToDraw() !== this.#firstDrawn) this.#draw();
    });
    this.filter(this.#matches);
  }

  /** @param {(func: Func) => boolean} matches */
  filter(matches) {
    this.#matches = matches;
    this.#shown = this.#sorted.filter(matches);
    const [some, all] = [String(this.#shown.length), String(this.#sorted.length)];
    byId("matches").textContent = some === all ? "" : `${grouped(some)} of ${counted(all, "function")}`;
    this.#window.scrollTop = 0;
    this.#draw();
  }

  /** @param {Func} func */
  highlight(func) {
    this.#chosen = func;
    const top = this.#shown.indexOf(func) * ROW_HEIGHT;
    const lowest = top + 2 * ROW_HEIGHT + 1 - this.#window.clientHeight;
    if (top >= 0) this.#window.scrollTop = Math.min(top, Math.max(lowest, this.#window.scrollTop));
    this.#draw();
  }

  /**
   * The function `steps` rows from the chosen one; the first if that is not in the table.
   * @param {number} steps
   * @returns {Func | undefined}
   */
  beside(steps) {
    const index = this.#chosen ? this.#shown.indexOf(this.#chosen) : -1;
    return this.#shown[index < 0 ? 0 : Math.max(0, Math.min(this.#shown.length - 1, index + steps))];
  }

  /** @param {HTMLElement} heading */
  #sort(heading) {
    const [order, direction] = [ORDERS[heading.dataset.key ?? ""], markSorted(heading)];
    this.#sorted.sort((a, b) => direction * order(a, b));
    this.filter(this.#matches);
  }

  #firstToDraw() {
    return Math.max(0, Math.floor(this.#window.scrollTop / ROW_HEIGHT / BLOCK) - 1) * BLOCK;
  }

  #draw() {
    this.#firstDrawn = this.#firstToDraw();
    const rows = this.#shown.slice(this.#firstDrawn, this.#firstDrawn + 3 * BLOCK);
    const after = this.#shown.length - this.#firstDrawn - rows.length;
    byId("rows").replaceChildren(
      ...spacer(this.#firstDrawn),
      ...rows.map((func) => this.#row(func)),
      ...spacer(after),
    );
  }

  /** @param {Func} func */
  #row(func) {
    const share = element("td", "figure share", percent(func.self));
    share.style.setProperty("--share", percent(func.self));
    const figures = [
      duration(func.self),
      duration(func.total),
      grouped(func.calls),
      briefDuration(timePerCall(func)),
    ];
    const row = element(
      "tr",
      "",
      share,
      ...figures.map((figure) => element("td", /[1-9]/.test(figure) ? "figure" : "figure faint", figure)),
      element("td", "name", nameLink(func), element("span", "place", func.place.replace(/.*\//, ""))),
    );
    row.ariaSelected = String(func === this.#chosen);
    row.addEventListener("click", (event) => {
      if (!(event.target instanceof HTMLAnchorElement)) this.#choose(func);
    });
    return row;
  }
}

/** @param {number} rows */
function spacer(rows) {
  const row = element("tr", "");
  row.style.height = `${rows * ROW_HEIGHT}px`;
  return rows > 0 ? [row] : [];
}
