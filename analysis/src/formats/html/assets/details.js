// The chosen function: its callers, its callees and its source.

import { counted, data, duration, fitCounts, grouped, nameLink, percent } from "./data.js";
import { byId, element } from "./page.js";

/**
 * @typedef {import("./data.js").Excerpt} Excerpt
 * @typedef {import("./data.js").Func} Func
 * @typedef {import("./data.js").LineFigures} LineFigures
 * @typedef {import("./data.js").Link} Link
 */

const MOST_LINKS = 500;

/** @param {Func} func */
export function showDetails(func) {
  byId("chosen").replaceChildren(nameLink(func), element("span", "place", func.place));
  const time = (/** @type {number} */ amount) => `${percent(amount)} (${duration(amount)})`;
  byId("facts").textContent = `${time(func.self)} self · ${time(func.total)} total · ${callsOf(func)}`;
  showLinks(byId("callers"), "Called from", func.callers);
  showLinks(byId("callees"), "Calls", func.callees);
  showSource(func);
}

/** @param {Func} func */
export function callsOf(func) {
  if (func.calls !== null) return counted(func.calls, "call");
  return func.inlined ? "inlined, so its calls were not counted" : "calls not counted";
}

/**
 * @param {string[]} classes
 * @param {string[]} titles
 * @param {HTMLElement[]} rows
 */
function titledTable(classes, titles, rows) {
  const headings = titles.map((title, column) => element("th", classes[column], title));
  const body = element("tbody", "");
  for (const row of rows) body.append(row);
  return element("table", "", element("thead", "", element("tr", "", ...headings)), body);
}

/**
 * @param {HTMLElement} panel
 * @param {string} title
 * @param {Link[]} links
 */
function showLinks(panel, title, links) {
  links.sort((a, b) => b.time - a.time || Number(b.calls) - Number(a.calls));
  const rows = links.slice(0, MOST_LINKS).map(({ other, calls, time }) => {
    const figures = [grouped(calls), duration(time)].map((figure) => element("td", "figure", figure));
    return element("tr", "", element("td", "name", nameLink(other)), ...figures);
  });
  const rest = links.length - rows.length;
  if (rest > 0 || links.length === 0) {
    rows.push(
      element("tr", "", element("td", "faint", rest > 0 ? `and ${grouped(String(rest))} more` : "none")),
    );
  }
  fitCounts(panel, links);
  panel.replaceChildren(titledTable(["", "figure calls", "figure"], [title, "Count", "Time"], rows));
  panel.scrollTop = 0;
}

/** @param {Func} func */
function showSource(func) {
  const panel = byId("source");
  const none = element("p", "faint", "There is no line information for this function.");
  panel.replaceChildren(
    ...(func.excerpts.length > 0 ? func.excerpts.flatMap((it) => listing(func, it)) : [none]),
  );
  const rows = [...panel.querySelectorAll("tr")];
  const heat = (/** @type {HTMLElement} */ row) => Number(row.dataset.time ?? 0);
  const hottest = rows.reduce((best, row) => (heat(row) > heat(best) ? row : best), rows[0]);
  panel.scrollTo(0, 0);
  const top = hottest ? hottest.getBoundingClientRect().top - panel.getBoundingClientRect().top : 0;
  if (top > panel.clientHeight - 40) panel.scrollTop = top - panel.clientHeight / 2;
}

/**
 * @param {Func} func
 * @param {Excerpt} excerpt
 */
function listing(func, [id, runs, figures]) {
  const source = data.sources[id];
  const byLine = new Map(figures.map((line) => [line[0], line]));
  const rows = [];
  for (const [first, last] of runs.length > 0 ? runs : figures.map(([line]) => [line, line])) {
    if (rows.length > 0) rows.push(sourceRow(func, "⋮", ""));
    for (let line = first; line <= last; line++) {
      rows.push(sourceRow(func, String(line), source.lines[line] ?? "", byLine.get(line)));
    }
  }
  const classes = ["figure", "figure", "figure", "figure", ""];
  const table = titledTable(classes, ["Self", "Total", "Calls", "Line", source.name], rows);
  const tooMuch =
    runs.length === 0 ? "This source was left out to keep the page small. --focus brings it in." : null;
  const caveat = source.caveat ?? tooMuch;
  return caveat ? [element("p", "warm", caveat), table] : [table];
}

/**
 * @param {Func} func
 * @param {string} number
 * @param {string} text
 * @param {LineFigures} figures
 */
function sourceRow(func, number, text, [, self, total, calls] = [0, 0, 0, null]) {
  const margin = [
    self > 0 ? percent(self) : "",
    total > 0 ? percent(total) : "",
    calls === null ? "" : grouped(calls),
  ];
  const row = element(
    "tr",
    total > 0 ? (self >= total / 2 ? "hot" : "calling") : "",
    ...margin.map((figure) => element("td", "figure", figure)),
    element("td", "figure faint", number),
    element("td", "", text),
  );
  if (total > 0) {
    row.dataset.time = String(total);
    row.style.setProperty("--hotness", `${6 + 34 * Math.sqrt(Math.min(1, total / func.total))}%`);
  }
  return row;
}
