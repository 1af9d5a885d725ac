// The source of the chosen function, with figures in its margin.

import { run } from "./data.js";
import { grouped, percent } from "./figures.js";
import { byId, element } from "./page.js";

/**
 * @typedef {import("./costs.js").Costs} Costs
 * @typedef {import("./costs.js").Figures} Figures
 * @typedef {import("./costs.js").Func} Func
 */

const LEFT_OUT = "This source was left out to keep the page small. --focus brings it in.";

/**
 * @param {string[]} classes
 * @param {string[]} titles
 * @param {HTMLElement[]} rows
 */
export function titledTable(classes, titles, rows) {
  const headings = titles.map((title, column) => element("th", classes[column], title));
  const body = element("tbody", "");
  for (const row of rows) body.append(row);
  return element("table", "", element("thead", "", element("tr", "", ...headings)), body);
}

/**
 * It opens at the line that spent the most itself; if none spent any, at the costliest call.
 * @param {Costs} costs
 * @param {Func} func
 */
export function showSource(costs, func) {
  const panel = byId("source");
  const lines = [...func.lines.values()].flatMap((file) => [...file.values()]);
  const hottest = lines.sort((a, b) => b.self - a.self || b.total - a.total).find((line) => line.total > 0);
  const listings = func.subject.excerpts.flatMap((excerpt) => listing(costs, func, excerpt, hottest));
  const none = element("p", "faint", "There is no line information for this function.");
  panel.replaceChildren(...(listings.length > 0 ? listings : [none]));

  panel.scrollTo(0, 0);
  const row = panel.querySelector(".hottest")?.getBoundingClientRect();
  const bottom = row ? row.bottom - panel.getBoundingClientRect().top : 0;
  if (bottom > panel.clientHeight / 2) panel.scrollTop = bottom - panel.clientHeight / 2;
}

/**
 * @param {Costs} costs
 * @param {Func} func
 * @param {import("./data.js").Excerpt} excerpt
 * @param {Figures | undefined} hottest
 */
function listing(costs, func, [id, runs], hottest) {
  const source = run.sources[id];
  const figures = func.lines.get(id) ?? new Map();
  const bare = [...figures.keys()].sort((a, b) => a - b).map((line) => [line, line]);
  const rows = [];
  for (const [first, last] of runs.length > 0 ? runs : bare) {
    if (rows.length > 0) rows.push(sourceRow(costs, func, "⋮", ""));
    for (let line = first; line <= last; line++) {
      const row = sourceRow(costs, func, String(line), source.lines[line] ?? "", figures.get(line));
      if (hottest && figures.get(line) === hottest) row.classList.add("hottest");
      rows.push(row);
    }
  }
  const classes = ["figure", "figure", "figure counts", "figure", ""];
  const table = titledTable(classes, ["Self", "Total", "Calls", "Line", source.name], rows);
  const caveat = source.caveat ?? (runs.length === 0 ? LEFT_OUT : null);
  return caveat ? [element("p", "warm", caveat), table] : [table];
}

/**
 * @param {Costs} costs
 * @param {Func} func
 * @param {string} number
 * @param {string} text
 * @param {Figures} figures
 */
function sourceRow(costs, func, number, text, { self, total, calls } = { self: 0, total: 0, calls: null }) {
  const row = element(
    "tr",
    total > 0 ? (self >= total / 2 ? "hot" : "calling") : "",
    ...[self, total].map((amount) => element("td", "figure", amount > 0 ? percent(costs, amount) : "")),
    element("td", "figure counts", calls === null ? "" : grouped(calls)),
    element("td", "figure faint", number),
    element("td", "", text),
  );
  if (total > 0)
    row.style.setProperty("--hotness", `${6 + 34 * Math.sqrt(Math.min(1, total / func.total))}%`);
  return row;
}
