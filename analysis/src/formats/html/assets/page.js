// What every page has: the theme, and the helpers that its scripts share.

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
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamped(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/**
 * Gives keys their actions within `target`, unless something further in has taken them. Letters
 * are left to a field, and combinations to the browser.
 * @param {GlobalEventHandlers} target
 * @param {Record<string, (event: KeyboardEvent) => void>} actions
 */
export function bindKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    const isTyped = event.target instanceof HTMLInputElement && event.key.length === 1;
    const isTaken = isTyped || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey;
    if (isTaken || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

/**
 * Makes the links and buttons of `list` one stop for Tab, with the arrows to move among them. All
 * but one of them must start with a `tabIndex` of -1.
 * @param {HTMLElement} list
 */
export function rove(list) {
  /** @param {number} steps */
  const move = (steps) => {
    const items = /** @type {HTMLElement[]} */ ([...list.querySelectorAll("a, button")]);
    const from = items.findIndex((item) => item.matches(":focus"));
    const to = items[clamped(from + steps, 0, items.length - 1)];
    for (const item of items) item.tabIndex = item === to ? 0 : -1;
    to?.focus();
  };
  bindKeys(list, {
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    End: () => move(Infinity),
    Home: () => move(-Infinity),
  });
}

const THEME_KEY = "cargo-gprof-theme";

/** @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // A sandboxed page, as CI artifacts often are, has none.
  }
}

function switchTheme() {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (document.documentElement.dataset.theme || preferred) === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = theme;
  withStorage((storage) => storage.setItem(THEME_KEY, theme));
}

/** Of several fields, the first one that has not been scrolled past. */
function startSearch() {
  const fields = [...document.querySelectorAll("input")];
  const field = fields.find((it) => it.getBoundingClientRect().top >= 0) ?? fields.at(-1);
  field?.focus();
  field?.select();
}

withStorage((storage) => {
  document.documentElement.dataset.theme = storage.getItem(THEME_KEY) ?? "";
});
byId("theme").addEventListener("click", switchTheme);
bindKeys(document, { t: switchTheme, "/": startSearch });
