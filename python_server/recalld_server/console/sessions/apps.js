// Choosing one of a user's apps. `apps` is null for a key that can't list them.

import { h } from "../core/dom.js";
import { select } from "../ui/controls.js";

/**
 * The app to show when the URL names none.
 * @param {string[] | null} apps
 */
export function defaultApp(apps) {
  return apps?.includes("default") ? "default" : (apps?.[0] ?? "default");
}

/** @param {string[] | null} apps */
export function appControl(apps) {
  if (!apps) return h("input", { name: "app", required: true, autocomplete: "off" });
  return select(
    { name: "app" },
    apps.map((name) => [name, name]),
  );
}
