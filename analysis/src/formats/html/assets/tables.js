// Sorting and searching, for the tables that come written out.

import { bindKeys, element } from "./page.js";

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

/** @param {HTMLTableSectionElement} body */
function searchBar(body) {
  const [field, outcome] = [element("input", ""), element("span", "faint")];
  Object.assign(field, { type: "search", placeholder: "Search", ariaLabel: "Search" });
  outcome.role = "status";
  const search = () => {
    const [rows, wanted] = [[...body.rows], field.value.toLowerCase()];
    for (const row of rows) row.hidden = !row.textContent?.toLowerCase().includes(wanted);
    const found = rows.filter((row) => !row.hidden).length;
    const [some, all] = [found, rows.length].map((count) => count.toLocaleString("en"));
    const sentence = found > 0 ? `${some} of ${all} rows` : `No row matches “${field.value}”.`;
    outcome.textContent = wanted ? sentence : "";
  };
  field.addEventListener("input", search);
  bindKeys(field, {
    Escape: () => {
      field.value = "";
      field.blur();
      search();
    },
  });
  return element("div", "bar", field, outcome);
}

for (const table of document.getElementsByTagName("table")) {
  if (!table.classList.contains("static")) continue;
  // Any body before the last is a summary, which stays where it is.
  const body = table.tBodies[table.tBodies.length - 1];
  for (const heading of table.rows[0].cells) {
    if (heading.querySelector("button")) heading.addEventListener("click", () => sortRows(body, heading));
  }
  if (body.rows.length >= ROWS_WORTH_SEARCHING && table.rows[0].querySelector("button")) {
    table.closest(".panel")?.prepend(searchBar(body));
  }
}
