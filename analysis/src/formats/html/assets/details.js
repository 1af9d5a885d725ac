// The chosen function: its figures, its callers and its callees.

import { amountText, callsText, fitCounts, grouped, percent } from "./figures.js";
import { nameLink, textWidth } from "./names.js";
import { byId, element, rove } from "./page.js";
import { absence } from "./scene.js";
import { showSource, titledTable } from "./source.js";

/**
 * @typedef {import("./costs.js").Costs} Costs
 * @typedef {import("./costs.js").Figures} Figures
 * @typedef {import("./costs.js").Func} Func
 * @typedef {import("./scene.js").Scene} Scene
 */

const MOST_LINKS = 500;

rove(byId("callers"));
rove(byId("callees"));

/** @param {Scene} scene */
export function showDetails({ costs, chosen, wanted }) {
  for (const id of ["facts", "neighbours", "source"]) byId(id).hidden = !chosen;
  if (!chosen) {
    byId("chosen").replaceChildren(element("span", "warm", absence(costs, wanted)));
    return;
  }
  const { self, total } = chosen;
  const [own, all] = [self, total].map(
    (amount) => `${percent(costs, amount)} (${amountText(costs, amount)})`,
  );
  byId("facts").textContent = `${own} self · ${all} total · ${callsText(costs, chosen)}`;
  fitNames(costs, chosen);
  for (const id of ["callers", "callees"]) byId(id).scrollTop = 0;
  showSource(costs, chosen);
}

/**
 * Shows the parts that depend on the width of the window. What is scrolled stays so.
 * @param {Costs} costs
 * @param {Func} func
 */
export function fitNames(costs, { subject, callers, callees }) {
  byId("chosen").replaceChildren(
    nameLink(subject, 2 * byId("chosen").clientWidth),
    element("span", "place", subject.place),
  );
  showLinks(costs, byId("callers"), "Called from", callers);
  showLinks(costs, byId("callees"), "Calls", callees);
}

/**
 * @param {Costs} costs
 * @param {HTMLElement} panel
 * @param {string} title
 * @param {Map<Func, Figures>} links
 */
function showLinks(costs, panel, title, links) {
  const hasKeyboard = panel.matches(":focus-visible, :has(:focus-visible)");
  const [{ noun }, { scrollTop }] = [costs.measure, panel];
  const table = titledTable(
    ["", "figure counts calls", "figure"],
    [title, "Count", noun === "allocations" ? "Allocs" : noun[0].toUpperCase() + noun.slice(1)],
    [],
  );
  fitCounts(panel, [...links.values()]);
  panel.replaceChildren(table);
  const width = textWidth(table.rows[0].cells[0]);

  const ranked = [...links].sort(([, a], [, b]) => b.total - a.total || Number(b.calls) - Number(a.calls));
  const rows = ranked.slice(0, MOST_LINKS).map(([other, { calls, total, viaTailCall }]) => {
    const mark = viaTailCall ? [element("span", "place", "via tail call")] : [];
    const name = element("td", "name", element("div", "", nameLink(other.subject, width), ...mark));
    const amount = element("td", "figure", amountText(costs, total));
    return element("tr", "", name, element("td", "figure counts", grouped(calls)), amount);
  });
  const rest = links.size - rows.length;
  if (rest > 0 || links.size === 0) {
    rows.push(element("tr", "", element("td", "faint", rest > 0 ? `and ${grouped(rest)} more` : "none")));
  }
  table.tBodies[0].append(...rows);
  panel.scrollTop = scrollTop;

  const first = panel.querySelector("a");
  if (first) first.tabIndex = 0;
  if (hasKeyboard) (first ?? panel).focus();
}
