// What the reader has asked to see. The address holds all of it, so links, Back and reloading work.

const STATE_KEYS = /** @type {const} */ ([
  "measure",
  "from",
  "to",
  "strip",
  "calls",
  "parked",
  "search",
  "zoom",
  "function",
  "inlined",
  "unfolded",
  "sort",
  "row",
]);
/** Browsers refuse to rewrite the address as often as a key repeats. */
const REWRITE_MILLISECONDS = 120;

/** @typedef {Partial<Record<typeof STATE_KEYS[number], string>>} State */
/** @typedef {(state: State, isRestored: boolean) => void} Viewer A restored state came from the address. */

/** @type {Viewer} */
let showState = () => {};
let state = addressedState();
/** @type {string | undefined} */
let lastGesture;
/** @type {number | undefined} */
let coolingDown;

/** @returns {State} */
function addressedState() {
  const asked = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  return Object.fromEntries([...asked].filter(([, value]) => value));
}

/**
 * The address of the present state with a change.
 * @param {State} change An empty text removes a part.
 */
export function address(change = {}) {
  const changed = { ...state, ...change };
  const keys = STATE_KEYS.filter((key) => changed[key]);
  return `#${keys.map((key) => `${key}=${encodeURIComponent(changed[key] ?? "")}`).join("&")}`;
}

function rewriteAddress() {
  if (address() !== (location.hash || "#")) history.replaceState(null, "", address());
}

function rewriteAddressSoon() {
  if (coolingDown !== undefined) return;
  rewriteAddress();
  coolingDown = setTimeout(() => {
    coolingDown = undefined;
    rewriteAddress();
  }, REWRITE_MILLISECONDS);
}

/**
 * Shows a change, and adds it to the history.
 * @param {State} change
 * @param {string} [gesture] Changes in a row with one gesture, such as typing, are one step back.
 */
export function go(change, gesture) {
  const [isNew, isContinued] = [address(change) !== address(), gesture && gesture === lastGesture];
  if (isNew && !isContinued) {
    rewriteAddress();
    history.pushState(null, "", address(change));
  }
  if (isNew) lastGesture = gesture;
  state = { ...state, ...change };
  if (isNew && isContinued) rewriteAddressSoon();
  showState(state, false);
}

/**
 * Keeps a change that is on screen already, and is no step in the history.
 * @param {State} change
 */
export function remember(change) {
  if (address(change) === address()) return;
  state = { ...state, ...change };
  rewriteAddressSoon();
}

/** The next change is a step of its own, whatever its gesture. */
export function endGesture() {
  lastGesture = undefined;
  rewriteAddress();
}

/** @param {Viewer} show Called now, and after every change. */
export function followState(show) {
  showState = show;
  addEventListener("popstate", () => {
    [state, lastGesture] = [addressedState(), undefined];
    show(state, true);
  });
  show(state, true);
}
