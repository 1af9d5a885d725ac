// Joins the three views. The address holds the chosen function, so links and Back work.

import { address, functions } from "./data.js";
import { showDetails } from "./details.js";
import { FlameGraph } from "./flames.js";
import { FunctionTable } from "./functions.js";
import { byId, isShortcut } from "./page.js";

/** @typedef {import("./data.js").Func} Func */

const searchField = /** @type {HTMLInputElement} */ (byId("search"));
const functionTable = new FunctionTable(visit);
const flameGraph = new FlameGraph(visit);

/** @param {Func} func */
function show(func) {
  functionTable.highlight(func);
  flameGraph.highlight(func);
  showDetails(func);
}

/** @param {Func} func */
function visit(func) {
  if (location.hash !== address(func)) history.pushState(null, "", address(func));
  show(func);
}

/** @param {number} steps */
function step(steps) {
  const func = functionTable.beside(steps);
  if (!func) return;
  show(func);
  history.replaceState(null, "", address(func));
}

function showAddressed() {
  const asked = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  const name = asked.get("function") ?? asked.get("inlined");
  const namesakes = functions.filter((func) => func.name === name);
  const func = namesakes.find((it) => it.inlined === asked.has("inlined")) ?? namesakes[0] ?? functions[0];
  if (func) show(func);
}

function search() {
  const words = searchField.value.toLowerCase().split(" ").filter(Boolean);
  const matches = (/** @type {Func} */ func) => {
    const text = `${func.name} ${func.place}`.toLowerCase();
    return words.every((word) => text.includes(word));
  };
  functionTable.filter(matches);
  flameGraph.mark(words.length > 0 ? matches : () => false);
}

function clear() {
  searchField.value = "";
  searchField.blur();
  search();
  flameGraph.zoom();
  showAddressed();
}

/** @type {Record<string, () => void>} Keys that also work in the search field. */
const EVERYWHERE = { ArrowDown: () => step(1), ArrowUp: () => step(-1), Escape: clear };
/** @type {Record<string, () => void>} */
const LETTERS = { j: () => step(1), k: () => step(-1), f: () => flameGraph.locate() };

document.addEventListener("keydown", (event) => {
  const action = EVERYWHERE[event.key] ?? (isShortcut(event) ? LETTERS[event.key] : undefined);
  if (!action) return;
  event.preventDefault();
  action();
});
searchField.addEventListener("input", search);
searchField.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  step(0);
  searchField.blur();
});
byId("locate").addEventListener("click", () => flameGraph.locate());
addEventListener("hashchange", showAddressed);
showAddressed();
