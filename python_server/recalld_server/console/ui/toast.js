// A short report of what an action did, which screen readers announce.

import { h } from "../core/dom.js";

const SHOWN_MS = 5000;
const FAILURE_SHOWN_MS = 15_000;

/** @param {string} text */
export function toast(text, { failed = false } = {}) {
  const element = h("div", failed ? "toast failed" : "toast", text);
  document.getElementById("toasts")?.replaceChildren(element);
  setTimeout(() => element.remove(), failed ? FAILURE_SHOWN_MS : SHOWN_MS);
}
