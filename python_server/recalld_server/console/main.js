// Signs the visitor in, and shows the view that the URL names.

import { contextView } from "./context/view.js";
import { access, loadAccess, owner } from "./core/access.js";
import { apiKey, hasCode } from "./core/api.js";
import { all, fill, focus, h } from "./core/dom.js";
import { go, route, urlOf } from "./core/route.js";
import { memoriesView } from "./memories/view.js";
import { sessionsView } from "./sessions/view.js";
import { notice } from "./ui/controls.js";
import { header } from "./ui/header.js";
import { listenToKeyboard } from "./ui/keyboard.js";
import { Region } from "./ui/region.js";
import { signIn } from "./ui/sign-in.js";
import { applyTheme } from "./ui/theme.js";
import { usersView } from "./users/view.js";

/** @type {Map<string, (params: Params, signal: AbortSignal) => Promise<View>>} */
const VIEWS = new Map([
  ["users", usersView],
  ["memories", memoriesView],
  ["sessions", sessionsView],
  ["context", contextView],
]);

const top = /** @type {HTMLElement} */ (document.getElementById("header"));
const main = new Region(/** @type {HTMLElement} */ (document.getElementById("main")));
/** @type {View | undefined} */
let current;
let attempts = 0;

async function connect() {
  await main.show(["connect", ++attempts], async () => {
    try {
      await loadAccess();
    } catch (error) {
      showHeader();
      if (!hasCode(error, "unauthenticated")) throw error;
      const wasRefused = Boolean(apiKey.get());
      apiKey.clear();
      return signIn(wasRefused, connect);
    }
    showRoute();
  });
  if (!access.server) all(main.element, "input")[0]?.focus();
}

function signOut() {
  apiKey.clear();
  history.replaceState(null, "", "#/");
  connect();
}

function showHeader() {
  const { view, params } = route();
  fill(top, header(view, params, signOut));
}

async function showRoute() {
  if (!access.server) return;
  const { view, params } = route();
  if (!view) return go(urlOf(access.key?.user_id ? "memories" : "users"), { replace: true });
  showHeader();
  const { org_id, user_id } = owner(params);
  const name = view.charAt(0).toUpperCase() + view.slice(1);
  document.title = [name, view !== "users" && user_id, "recalld"].filter(Boolean).join(" · ");
  const opening = main.show([view, org_id, user_id], async (signal) => {
    current = undefined;
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    const open = VIEWS.get(view);
    if (!open) return unknownPage();
    const opened = await open(params, signal);
    signal.throwIfAborted();
    current = opened;
    current.update(route().params);
    return current.element;
  });
  current?.update(params);
  if ((await opening) && document.activeElement === document.body) focus(top);
}

function unknownPage() {
  const home = h("a", { class: "button", href: "#/" }, "Go to the start");
  return notice("There is no such page", "Check the address.", home);
}

applyTheme();
listenToKeyboard();
addEventListener("hashchange", showRoute);
addEventListener("keyrefused", () => {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (access.server) connect();
});
connect();
