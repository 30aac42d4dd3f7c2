// "/" goes to the view's search box, and the arrow keys move within a list.
//
// A list has `data-list`, and each of its items `data-item`.

import { all } from "../core/dom.js";

/** @param {EventTarget | null} target */
function itemsAround(target) {
  const isItem = target instanceof HTMLElement && target.matches("[data-item]");
  const list = isItem ? target.closest("[data-list]") : null;
  return list ? all(list, "[data-item]").filter((item) => item.checkVisibility()) : [];
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || !(target instanceof HTMLElement)) return;
  if (key === "/" && !target.closest("input, textarea, select, dialog")) {
    event.preventDefault();
    all(document, '[aria-keyshortcuts="/"]')[0]?.focus();
    return;
  }
  const items = itemsAround(target);
  const place = items.indexOf(target);
  const next = { ArrowDown: place + 1, ArrowUp: place - 1, Home: 0, End: items.length - 1 }[key];
  if (place < 0 || next === undefined) return;
  event.preventDefault();
  items[next]?.focus();
}

/**
 * A list is one stop for Tab, however long it is.
 * @param {FocusEvent} event
 */
function onFocus({ target }) {
  for (const item of itemsAround(target)) item.tabIndex = item === target ? 0 : -1;
}

export function listenToKeyboard() {
  document.addEventListener("keydown", onKey);
  document.addEventListener("focusin", onFocus);
}
