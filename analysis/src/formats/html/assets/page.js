// What every page has: the theme, and tables that sort and search.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Strings become text nodes, so nothing from a profile is ever parsed as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * Whether a key is meant for the page, and not for a field or the browser.
 * @param {KeyboardEvent} event
 */
export function isShortcut(event) {
  return !(event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey || event.altKey);
}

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

function switchTheme() {
  const root = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? preferred) === "dark" ? "light" : "dark";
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
    return { row, text, figure: Number.parseFloat(text.replaceAll(",", "")) || 0 };
  });
  keyed.sort((a, b) => direction * (isFigure ? a.figure - b.figure : a.text.localeCompare(b.text)));
  const sorted = new DocumentFragment();
  for (const { row } of keyed) sorted.append(row);
  body.append(sorted);
}

/** @param {HTMLTableElement} table */
function addSearch(table) {
  const field = element("input", "");
  Object.assign(field, { type: "search", placeholder: "Search", ariaLabel: "Search" });
  field.addEventListener("input", () => {
    const wanted = field.value.toLowerCase();
    for (const row of table.tBodies[0].rows) row.hidden = !row.textContent?.toLowerCase().includes(wanted);
  });
  table.before(field);
}

const ROWS_WORTH_SEARCHING = 8;

for (const table of document.getElementsByTagName("table")) {
  if (!table.classList.contains("static")) continue;
  for (const heading of table.rows[0].cells) {
    heading.addEventListener("click", () => sortRows(table.tBodies[0], heading));
  }
  if (table.tBodies[0].rows.length >= ROWS_WORTH_SEARCHING) addSearch(table);
}

byId("theme").addEventListener("click", switchTheme);
document.addEventListener("keydown", (event) => {
  if (!isShortcut(event)) return;
  if (event.key === "t") switchTheme();
  if (event.key === "/") {
    event.preventDefault();
    document.querySelector("input")?.select();
  }
});
