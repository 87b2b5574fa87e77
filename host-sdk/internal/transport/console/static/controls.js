// The keyboard and the mouse, for all views.
import { rememberPlace } from "./address.js";

/** @param {MouseEvent} event */
function ignoreSecondClick(event) {
  // The second click of a double click would repeat an action, or land on whatever the first has put there.
  if (event.detail < 2 || !(/** @type {Element} */ (event.target).closest("a, button:not(.repeats)"))) return;
  event.preventDefault();
  event.stopPropagation();
}

/**
 * @param {KeyboardEvent} event
 * @param {string[]} addresses Those of the keys 1 to 9, and 0.
 */
function onKey(event, addresses) {
  const { key, ctrlKey, metaKey, altKey } = event;
  const target = /** @type {HTMLElement} */ (event.target);
  const submits = key === "Enter" && !event.isComposing && (ctrlKey || metaKey || (target.matches("textarea.line") && !event.shiftKey));
  // A key that is held down acts once.
  if (submits || (key === "Enter" && event.repeat && !target.matches("textarea"))) event.preventDefault();
  if (submits && !event.repeat) return target.closest("form")?.requestSubmit();
  if (target.closest("dialog")) return;
  if (key === "Escape") return target.blur();
  if (ctrlKey || metaKey || altKey || target.matches("input, textarea, select")) return;

  const address = addresses[[..."1234567890"].indexOf(key)];
  if (address) location.hash = address;
  if (key === "/") {
    event.preventDefault();
    /** @type {HTMLElement | null} */ (document.querySelector("main .search"))?.focus();
  }
  const move = { j: 1, k: -1 }[key];
  const items = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("main .item")]);
  if (move) items[Math.max(0, items.indexOf(target) + move)]?.focus();
}

/** @param {string[]} addresses */
export function listen(addresses) {
  addEventListener("click", ignoreSecondClick, { capture: true });
  addEventListener("click", rememberPlace);
  addEventListener("keydown", (event) => onKey(event, addresses));
}
