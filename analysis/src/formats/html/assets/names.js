// Names as links, in the longest form that fits.

import { run } from "./data.js";
import { element } from "./page.js";
import { address, go } from "./state.js";

/** @typedef {import("./data.js").Subject} Subject */

/** In pixels, of the widest monospace font at the size of names. */
const LETTER_WIDTH = 7.3;
const TAG_LETTER_WIDTH = 5.3;
const TAG_MARGINS = 18;

/**
 * No two names have the same form for one width.
 * @param {Subject} subject
 * @param {number} width In pixels.
 */
export function fitted({ name, shorter = [] }, width) {
  if (name.length * LETTER_WIDTH <= width) return name;
  const room = run.rooms.findLastIndex((room) => room * LETTER_WIDTH <= width);
  return shorter[Math.max(0, room)] ?? name;
}

/**
 * The change of state that chooses a function. It goes by name, so that a link still works in the
 * page of a later run.
 * @param {Subject} subject
 */
export function choice({ name, inlined }) {
  return { function: inlined ? "" : name, inlined: inlined ? name : "" };
}

/**
 * Tab passes it by.
 * @param {Subject} subject
 * @param {number} width In pixels.
 * @param {string[]} waits The kinds to tag it with.
 */
export function nameLink(subject, width, waits = []) {
  // Every await ends with a moment of `ready`, so that says nothing beside another kind.
  const kinds = waits.length > 1 ? waits.filter((kind) => kind !== "ready") : waits;
  const tags = kinds.map((kind) => element("span", "tag wait", kind));
  const remarks = [subject.inlined && "inlined", subject.isRecounted && "run 2"].filter(Boolean);
  if (remarks.length > 0) tags.unshift(element("span", "tag", remarks.join(", ")));
  const tagWidths = tags.map((tag) => TAG_MARGINS + TAG_LETTER_WIDTH * (tag.textContent?.length ?? 0));
  const text = fitted(
    subject,
    tagWidths.reduce((rest, it) => rest - it, width),
  );
  const link = element("a", "", element("span", "", text), ...tags);
  Object.assign(link, { title: `${subject.name}\n${subject.place}`, tabIndex: -1 });
  // The address holds the rest of the state too, which changes while the link stands.
  const aim = () => link.setAttribute("href", address({ ...choice(subject), row: "" }));
  aim();
  link.addEventListener("pointerenter", aim);
  link.addEventListener("focus", aim);
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(choice(subject));
  });
  return link;
}

/**
 * The width that a column has for its text.
 * @param {Element} heading
 */
export function textWidth(heading) {
  return heading.clientWidth - 2 * Number.parseFloat(getComputedStyle(heading).paddingLeft);
}
