// Sorting and searching, for the tables that come written out.

import { bindKeys, byId, element } from "./page.js";
import { followState, go } from "./state.js";

/**
 * @typedef {object} Sortable
 * @property {HTMLTableCellElement[]} headings
 * @property {HTMLTableSectionElement} body
 * @property {HTMLTableRowElement[]} rows As they were written.
 * @property {string} order As `column.direction`, or empty.
 */

const ROWS_WORTH_SEARCHING = 8;
/** @type {Record<string, number>} */
const UNIT_SIZES = { ns: 1e-9, µs: 1e-6, ms: 1e-3, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };

/**
 * The direction that a click on a heading asks for.
 * @param {Element} heading
 */
export function nextDirection(heading) {
  const isDescending = heading.ariaSort ? heading.ariaSort === "ascending" : heading.matches(".figure");
  return isDescending ? "descending" : "ascending";
}

/**
 * @param {Element[]} headings
 * @param {Element | undefined} sorted
 * @param {string | undefined} direction
 * @returns {number} 1 for ascending, -1 for descending
 */
export function markSorted(headings, sorted, direction) {
  const isAscending = direction === "ascending";
  for (const heading of headings) heading.removeAttribute("aria-sort");
  sorted?.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
  return isAscending ? 1 : -1;
}

/**
 * The values of a cell's first two words, as in `1,200 (3.5%)`. A word that is no figure gives 0.
 * @param {string} text
 */
function valuesOf(text) {
  const words = text.replace(/[,(]/g, "").trim().split(/\s+/);
  return [words[0], words[1] ?? ""].map(
    (word) => (Number.parseFloat(word) || 0) * (UNIT_SIZES[word.replace(/^[-+\d.]*/, "")] ?? 1) || 0,
  );
}

/** @param {Sortable} table */
function sortRows({ headings, body, rows, order }) {
  const [column, way] = order.split(".");
  const heading = headings[Number.parseInt(column, 10)];
  const direction = markSorted(headings, heading, way);
  const isFigure = heading?.matches(".figure");
  const keyed = rows.map((row) => {
    const text = row.cells[heading?.cellIndex ?? -1]?.textContent ?? "";
    return { row, text, values: valuesOf(text) };
  });
  keyed.sort((a, b) => {
    const byFigures = a.values[0] - b.values[0] || a.values[1] - b.values[1];
    return direction * (isFigure ? byFigures : a.text.localeCompare(b.text));
  });
  const sorted = new DocumentFragment();
  for (const { row } of keyed) sorted.append(row);
  body.append(sorted);
  body.closest(".scroll")?.scrollTo({ top: 0 });
}

/**
 * Hides the rows whose names lack `wanted`, and a table that has no other, with its heading.
 * @param {HTMLTableSectionElement} body
 * @param {string} wanted in lower case
 * @returns {number} how many rows are left
 */
function filterRows(body, wanted) {
  const rows = [...body.rows];
  for (const row of rows) {
    const name = row.querySelector(".name:not(.path)")?.textContent ?? "";
    row.hidden = !name.toLowerCase().includes(wanted);
  }
  const found = rows.filter((row) => !row.hidden).length;
  const panel = body.closest(".panel");
  for (const part of [panel, panel?.previousElementSibling]) {
    part?.classList.toggle("found", found > 0 && part.matches("h2, .panel"));
  }
  return found;
}

/**
 * One field for all of a page's tables. While it has text, the page shows only what matches.
 * @param {HTMLTableSectionElement[]} bodies
 * @returns {(text: string) => void} Shows a search.
 */
function addSearchBar(bodies) {
  const [field, outcome] = [element("input", ""), element("span", "faint")];
  Object.assign(field, { type: "search", placeholder: "Search", ariaLabel: "Search" });
  outcome.role = "status";
  field.addEventListener("input", () => go({ search: field.value }, "search"));
  bindKeys(field, {
    Escape: () => {
      field.blur();
      go({ search: "" });
    },
  });
  byId("theme").before(element("div", "table-search", outcome, field));
  const all = bodies.reduce((sum, body) => sum + body.rows.length, 0).toLocaleString("en");
  return (text) => {
    if (field.value !== text) field.value = text;
    const wanted = text.trim();
    const found = bodies.reduce((sum, body) => sum + filterRows(body, wanted.toLowerCase()), 0);
    const some = found.toLocaleString("en");
    const sentence = found > 0 ? `${some} of ${all} rows` : `No row matches “${wanted}”.`;
    outcome.textContent = wanted ? sentence : "";
    document.body.classList.toggle("filtered", wanted !== "");
  };
}

/** @param {Sortable[]} tables The address has their orders, one after another. */
function followTables(tables) {
  for (const table of tables) {
    for (const heading of table.headings.filter((it) => it.querySelector("button"))) {
      heading.addEventListener("click", () => {
        const order = `${heading.cellIndex}.${nextDirection(heading)}`;
        go({ sort: tables.map((it) => (it === table ? order : it.order)).join("_") });
      });
    }
  }
  const isLong = tables.flatMap(({ rows }) => rows).length >= ROWS_WORTH_SEARCHING;
  const showSearch = isLong ? addSearchBar(tables.map(({ body }) => body)) : undefined;
  followState(({ sort = "", search = "" }) => {
    tables.forEach((table, at) => {
      const order = sort.split("_")[at] ?? "";
      if (order !== table.order) sortRows(Object.assign(table, { order }));
    });
    showSearch?.(search);
  });
}

const sortableTables = [...document.getElementsByTagName("table")]
  .filter((table) => table.matches(".static") && table.rows[0].querySelector("button"))
  .map((table) => {
    // Any body before the last is a summary, which stays where it is.
    const body = table.tBodies[table.tBodies.length - 1];
    return { headings: [...table.rows[0].cells], body, rows: [...body.rows], order: "" };
  });
if (sortableTables.length > 0) followTables(sortableTables);
