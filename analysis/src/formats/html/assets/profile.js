// Joins the views: each change of state becomes a scene, which all of them show.

import { run } from "./data.js";
import { fitNames, showDetails } from "./details.js";
import { amountText, seconds } from "./figures.js";
import { FlameGraph } from "./flames.js";
import { FunctionTable } from "./functions.js";
import { Histograms } from "./latency.js";
import { bindKeys, byId, element } from "./page.js";
import { sceneOf } from "./scene.js";
import { endGesture, followState, go } from "./state.js";
import { Strips, WHOLE_RUN } from "./timeline.js";

const searchField = /** @type {HTMLInputElement} */ (byId("search"));
const measureButtons = run.measures.map(([key]) => {
  const button = element("button", "", element("span", ""), " ", element("b", ""));
  button.addEventListener("click", () => switchMeasure(key));
  return button;
});
const strips = run.timeline && new Strips(run.timeline);
const histograms = new Histograms();
const functionTable = new FunctionTable();
/** @type {FlameGraph | undefined} */
let flameGraph;
/** @type {import("./scene.js").Scene | undefined} */
let shownScene;

/**
 * @param {import("./state.js").State} state
 * @param {boolean} isRestored
 */
function show(state, isRestored) {
  const [before, scene] = [shownScene, sceneOf(state, shownScene)];
  shownScene = scene;
  showHeadlines(scene);
  if (searchField.value !== scene.search) searchField.value = scene.search;
  strips?.show(scene);
  histograms.show(scene);
  functionTable.show(scene, isRestored ? (state.row ?? "") : undefined);
  if (!scene.chosen || scene.chosen !== before?.chosen) showDetails(scene);
  flameGraph ??= new FlameGraph(scene);
  flameGraph.show(scene);
}

/** @param {import("./scene.js").Scene} scene */
function showHeadlines({ measure, costs, refusals }) {
  document.body.classList.toggle("narrowed", Boolean(costs.part));
  run.measures.forEach(([key, title, whole], index) => {
    const [button, isShown] = [measureButtons[index], key === measure];
    const [name, figure] = button.children;
    button.ariaPressed = String(isShown);
    // The pressed one has what the shares are of.
    name.textContent = costs.part ? `${title}, ${isShown ? "this part" : "whole run"}` : title;
    figure.textContent = isShown ? amountText(costs, costs.amount) : whole;
  });
  for (const part of document.querySelectorAll("[data-measure]")) {
    part.toggleAttribute("hidden", !part.matches(`[data-measure~="${measure}"]`));
  }
  byId("wait-note").hidden = !costs.hasWaits;
  Object.assign(byId("parked"), {
    textContent: `Include ${seconds(costs.parked)} ${costs.measure.idleness}`,
    hidden: costs.parked === 0,
    ariaPressed: String(costs.withParked),
  });
  byId("refusals").hidden = refusals.length === 0;
  byId("refusals").replaceChildren(...refusals.map((refusal) => element("p", "", refusal)));
}

/** @param {string} key */
function switchMeasure(key) {
  go({ measure: key === run.asked ? "" : key });
}

/** @param {number} steps */
function stepMeasure(steps) {
  const keys = run.measures.map(([key]) => key);
  switchMeasure(keys[(keys.indexOf(shownScene?.measure ?? "") + steps + keys.length) % keys.length]);
}

bindKeys(searchField, {
  Enter: () => {
    functionTable.step(0, "search");
    endGesture();
    byId("function-window").focus({ preventScroll: true });
  },
});
searchField.addEventListener("input", () => go({ search: searchField.value }, "search"));
// There the arrows scroll.
byId("source").addEventListener("keydown", (event) => {
  if (event.key.startsWith("Arrow")) event.stopPropagation();
});
bindKeys(document, {
  ArrowDown: () => functionTable.step(1),
  ArrowUp: () => functionTable.step(-1),
  j: () => functionTable.step(1),
  k: () => functionTable.step(-1),
  f: () => flameGraph?.locate(),
  m: () => stepMeasure(1),
  M: () => stepMeasure(-1),
  Escape: () => {
    searchField.blur();
    flameGraph?.handBackKeys();
    const { search, zoom } = shownScene ?? {};
    go(search || zoom ? { search: "", zoom: "" } : WHOLE_RUN);
  },
});
byId("parked").addEventListener("click", () => go({ parked: shownScene?.costs.withParked ? "" : "yes" }));
byId("locate").addEventListener("click", () => flameGraph?.locate());
addEventListener("resize", () => shownScene?.chosen && fitNames(shownScene.costs, shownScene.chosen));

if (measureButtons.length > 1) byId("measures").replaceChildren(...measureButtons);
followState(show);
if (shownScene?.refusals.length) byId("refusals").scrollIntoView({ block: "nearest" });
else if (shownScene?.wanted) functionTable.reveal();
