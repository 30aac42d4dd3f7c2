// A modal form. It stays open, with the reason, if its action fails.

import { h } from "../core/dom.js";
import { messageOf } from "../core/format.js";

/**
 * Resolves once it has closed: to the action's result, or to undefined if it was cancelled.
 * @template T
 * @param {{title: string, body: Child, confirm: string, danger?: boolean,
 *   action: () => Promise<T>}} options
 * @returns {Promise<T | undefined>}
 */
export function ask({ title, body, confirm, danger = false, action }) {
  /** @type {T | undefined} */
  let result;
  let running = Promise.resolve();
  const problem = h("p", { class: "problem", role: "alert" });
  const submit = h("button", danger ? "button destructive" : "button primary", confirm);
  function onclick() {
    if (!submit.ariaDisabled) dialog.close();
  }
  const cancel = h("button", { type: "button", class: "button", onclick }, "Cancel");
  const form = h(
    "form",
    {},
    h("h2", { id: "dialog-title" }, title),
    body,
    problem,
    h("footer", {}, cancel, submit),
  );
  const dialog = h("dialog", { "aria-labelledby": "dialog-title" }, form);

  async function run() {
    submit.ariaDisabled = "true";
    problem.textContent = "";
    try {
      result = await action();
      dialog.close();
    } catch (error) {
      problem.textContent = messageOf(error);
    }
    submit.ariaDisabled = null;
  }
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!submit.ariaDisabled) running = run();
  });
  dialog.addEventListener("cancel", (event) => submit.ariaDisabled && event.preventDefault());

  // A stray Enter must not delete anything.
  cancel.autofocus = danger && !form.querySelector("[autofocus]");
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      running.then(() => resolve(result));
    });
  });
}
