// The bar at the top: where the visitor is, the user's views, the theme and the key.

import { access, owner } from "../core/access.js";
import { h } from "../core/dom.js";
import { enumLabel } from "../core/format.js";
import { go, urlOf } from "../core/route.js";
import { badge, button, field } from "./controls.js";
import { ask } from "./dialog.js";
import { themeButton } from "./theme.js";

const TABS = { memories: "Memories", sessions: "Sessions", context: "Context" };

/** @param {string} view @param {Params} params @param {() => void} signOut */
export function header(view, params, signOut) {
  const logo = h("img", { src: "console/icon.svg", alt: "", width: 20, height: 20 });
  const version = access.server && `Version ${access.server.version}`;
  const brand = h("span", { class: "brand", title: version }, logo, h("span", {}, "recalld"));
  if (!access.server) return [brand, h("div", "account", themeButton())];
  const { key } = access;
  const { org_id, user_id } = owner(params);
  const users = { href: urlOf("users", { user: "" }), "data-focus": "users" };
  const trail = h(
    "nav",
    { class: "trail", "aria-label": "Breadcrumb" },
    h("span", {}, key ? org_id : orgButton(org_id)),
    h("span", {}, h("a", { ...users, "aria-current": view === "users" && "page" }, "Users")),
    view in TABS && h("span", "current", user_id || h("em", {}, "No user")),
  );
  const account = h(
    "div",
    "account",
    badge(key ? `${enumLabel(key.role)} key` : "Auth off"),
    key && button("Sign out", signOut, { class: "button quiet" }),
    themeButton(),
  );
  return [brand, trail, view in TABS && tabs(view, params), account];
}

/** @param {string} view @param {Params} params */
function tabs(view, { app, session, store }) {
  const links = Object.entries(TABS).map(([name, label]) => {
    const href = urlOf(name, { app, session, store });
    return h("a", { href, "aria-current": name === view && "page", "data-focus": name }, label);
  });
  return h("nav", { class: "tabs", "aria-label": "Views" }, links);
}

/**
 * With auth off, any org may be opened.
 * @param {string} current
 */
function orgButton(current) {
  async function change() {
    const input = h("input", { value: current, required: true, autofocus: true });
    const org = await ask({
      title: "Open another org",
      body: field("Org id", input),
      confirm: "Open",
      action: async () => input.value,
    });
    if (org) go(urlOf("users", { org, user: "" }));
  }
  const label = `Org ${current}: open another`;
  return button(current, change, { class: "org", "aria-label": label, "data-focus": "org" });
}
