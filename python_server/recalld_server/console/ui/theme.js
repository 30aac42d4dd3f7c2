// Light or dark. The system's choice holds until the visitor makes another.

import { button } from "./controls.js";
import { icon } from "./icons.js";

const THEME_ITEM = "recalld.theme";

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME_ITEM) ?? "";
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(THEME_ITEM) ?? system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(THEME_ITEM);
  else localStorage.setItem(THEME_ITEM, next);
  applyTheme();
}

export function themeButton() {
  const label = "Switch between light and dark";
  const attributes = { "aria-label": label, title: label, "data-focus": "theme" };
  return button(icon("theme"), switchTheme, { ...attributes, class: "button quiet" });
}
