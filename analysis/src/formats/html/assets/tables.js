// Sorting and searching, for the tables that come written out.

import { bindKeys, byId, element } from "./page.js";

const ROWS_WORTH_SEARCHING = 8;
/** @type {Record<string, number>} */
const UNIT_SIZES = { ns: 1e-9, µs: 1e-6, ms: 1e-3, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };

/**
 * Marks a column as the sorted one, reversing it if it was already.
 * @param {Element} heading
 * @returns {number} 1 for ascending, -1 for descending
 */
export function markSorted(heading) {
  const before = heading.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : heading.classList.contains("figure");
  for (const other of heading.parentElement?.children ?? []) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  return descending ? -1 : 1;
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

/**
 * @param {HTMLTableSectionElement} body
 * @param {HTMLTableCellElement} heading
 */
function sortRows(body, heading) {
  const direction = markSorted(heading);
  const isFigure = heading.classList.contains("figure");
  const keyed = [...body.rows].map((row) => {
    const text = row.cells[heading.cellIndex]?.textContent ?? "";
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
 */
function searchBar(bodies) {
  const [field, outcome] = [element("input", ""), element("span", "faint")];
  Object.assign(field, { type: "search", placeholder: "Search", ariaLabel: "Search" });
  outcome.role = "status";
  const all = bodies.reduce((sum, body) => sum + body.rows.length, 0).toLocaleString("en");
  const search = () => {
    const wanted = field.value.trim();
    const found = bodies.reduce((sum, body) => sum + filterRows(body, wanted.toLowerCase()), 0);
    const some = found.toLocaleString("en");
    const sentence = found > 0 ? `${some} of ${all} rows` : `No row matches “${wanted}”.`;
    outcome.textContent = wanted ? sentence : "";
    document.body.classList.toggle("filtered", wanted !== "");
  };
  field.addEventListener("input", search);
  bindKeys(field, {
    Escape: () => {
      field.value = "";
      field.blur();
      search();
    },
  });
  return element("div", "table-search", outcome, field);
}

/** @type {HTMLTableSectionElement[]} */
const sortableBodies = [];
for (const table of document.getElementsByTagName("table")) {
  if (!table.classList.contains("static") || !table.rows[0].querySelector("button")) continue;
  // Any body before the last is a summary, which stays where it is.
  const body = table.tBodies[table.tBodies.length - 1];
  for (const heading of table.rows[0].cells) {
    if (heading.querySelector("button")) heading.addEventListener("click", () => sortRows(body, heading));
  }
  sortableBodies.push(body);
}
if (sortableBodies.flatMap((body) => [...body.rows]).length >= ROWS_WORTH_SEARCHING) {
  byId("theme").before(searchBar(sortableBodies));
}
