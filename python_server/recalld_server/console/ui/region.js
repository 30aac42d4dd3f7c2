// A part of the page that loads its content, and shows that it is loading or has failed.

import { hasCode } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { messageOf } from "../core/format.js";
import { button, notice } from "./controls.js";

/** @typedef {(signal: AbortSignal) => Child | Promise<Child>} Loader */

export class Region {
  #key = "";
  #loading = new AbortController();
  /** @type {Loader} */
  #load = () => null;

  /** @param {HTMLElement} element */
  constructor(element = h("div")) {
    this.element = element;
  }

  /**
   * Loads, unless `inputs` are the same as last time. Resolves to whether new content is shown.
   * @param {unknown} inputs @param {Loader} load
   */
  async show(inputs, load) {
    const key = JSON.stringify(inputs);
    if (key === this.#key) return false;
    this.#key = key;
    this.#load = load;
    const isShown = await this.reload();
    if (isShown) this.element.scrollTop = 0;
    return isShown;
  }

  /** The old content stays, dimmed, until the new is there. A later call cancels this one. */
  async reload() {
    const { element } = this;
    this.#loading.abort();
    this.#loading = new AbortController();
    const { signal } = this.#loading;
    element.ariaBusy = "true";
    if (!element.childElementCount) fill(element, placeholder());
    /** @type {Child} */
    let content;
    try {
      content = await this.#load(signal);
    } catch (error) {
      content = failure(error, () => this.reload());
    }
    if (signal.aborted) return false;
    fill(element, content);
    element.ariaBusy = null;
    return true;
  }
}

function placeholder() {
  const lines = [h("span"), h("span"), h("span")];
  return h("div", { class: "placeholder", role: "status", "aria-label": "Loading" }, lines);
}

/** @param {unknown} error @param {() => unknown} retry */
function failure(error, retry) {
  const denied = hasCode(error, "permission_denied");
  const title = denied ? "Your key doesn't reach this" : "This could not be loaded";
  const element = notice(title, messageOf(error), !denied && button("Try again", retry));
  element.role = "alert";
  return element;
}
