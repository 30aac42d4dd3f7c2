// The Sessions view: a user's sessions in one app, beside the selected one.

import { appsOf, owner } from "../core/access.js";
import { call } from "../core/api.js";
import { all, fill, focus, h } from "../core/dom.js";
import { count, instant, time } from "../core/format.js";
import { messageUrl, urlWith } from "../core/route.js";
import { notice, searchBox } from "../ui/controls.js";
import { bindToUrl } from "../ui/filters.js";
import { Region } from "../ui/region.js";
import { split } from "../ui/split.js";
import { appControl, defaultApp } from "./apps.js";
import { messageHits, sessionList } from "./list.js";
import { transcript } from "./transcript.js";
import { summaryTree } from "./tree.js";

const NO_SELECTION = { session: "", at: "", tab: "" };

/** @param {Params} first @param {AbortSignal} signal @returns {Promise<View>} */
export async function sessionsView(first, signal) {
  const apps = await appsOf(first, signal);
  const form = h(
    "form",
    { class: "toolbar", role: "search" },
    searchBox("q", "Search messages"),
    h("label", "inline", "App", appControl(apps)),
  );
  const defaults = { app: defaultApp(apps) };
  const showFilters = bindToUrl(form, defaults, (name) => (name === "app" ? NO_SELECTION : {}));
  const list = new Region(h("div", "scroll"));
  const head = h("div", "session-head");
  const tabs = h("nav", { class: "tabs", "aria-label": "Views of the session" });
  const body = new Region(h("div", "scroll"));
  const panes = split({
    name: "Sessions",
    list: [h("h1", "unseen", "Sessions"), form, list.element],
    details: h("div", "session", head, body.element),
    closing: NO_SELECTION,
  });

  // The hits of a search may quote the message.
  body.element.addEventListener("redacted", () => list.reload());

  /** @param {Api.Session} session @param {Params} params @param {AbortSignal} signal */
  async function sessionBody(session, { tab, at }, signal) {
    if (head.dataset.session !== JSON.stringify(session)) fill(head);
    head.dataset.session = JSON.stringify(session);
    if (!session.session_id) {
      return notice("No session selected", "Choose one to read its transcript and summaries.");
    }
    const stats = await call("GetStats", { session }, signal);
    if (!stats.info) return notice("There is no such session", "It was deleted, or has expired.");
    fill(head, sessionFacts(stats, stats.info), tabs);
    if (stats.message_count === "0") return notice("No messages", "This session is empty.");
    return tab === "summaries"
      ? summaryTree(session, stats, signal)
      : transcript(session, stats, Number(at) || 0, signal);
  }

  return {
    element: panes.element,
    async update(params) {
      const { q = "", session: session_id = "", tab, at } = params;
      const session = { ...owner(params), app_name: params.app || defaults.app, session_id };
      const inApp = { ...session, session_id: "" };
      showFilters(params);
      panes.select(session_id && q.trim() ? `${session_id}#${at}` : session_id);
      fill(tabs, tabLinks(tab === "summaries"));
      list.show([inApp, q], (signal) =>
        q.trim() ? messageHits(inApp, q, signal) : sessionList(inApp, signal),
      );
      if (await body.show([session, tab, at], (signal) => sessionBody(session, params, signal))) {
        const [target] = all(body.element, ".target");
        if (tab !== "summaries") body.element.scrollTop = body.element.scrollHeight;
        target?.scrollIntoView({ block: "center" });
        const message = target?.querySelector("article");
        // Whoever is going through the list keeps their place in it.
        if (message && !document.activeElement?.closest(".list-pane")) focus(message);
      }
    },
  };
}

/** @param {boolean} showsSummaries */
function tabLinks(showsSummaries) {
  /** @param {string} label @param {string} tab @param {boolean} isCurrent */
  function link(label, tab, isCurrent) {
    const href = urlWith({ tab, at: "" });
    return h("a", { href, "aria-current": isCurrent && "page", "data-focus": label }, label);
  }
  return [
    link("Transcript", "", !showsSummaries),
    link("Summary tree", "summaries", showsSummaries),
  ];
}

/** @param {Api.Stats} stats @param {Api.SessionInfo} info */
function sessionFacts(stats, { session, title, updated_at, expires_at, forked_from }) {
  const origin = forked_from && { ...session, ...forked_from, entry_id: forked_from.through_id };
  return [
    h("h2", "text", title || session.session_id),
    h(
      "div",
      "facts",
      title && h("code", {}, session.session_id),
      h("span", {}, count(stats.turn_count, "turn")),
      h("span", {}, count(stats.message_count, "message")),
      h("span", {}, count(stats.summary_count, "summary", "summaries")),
      h("span", {}, "Written ", time(updated_at)),
      expires_at && h("span", {}, `Expires ${instant(expires_at)}`),
      origin && h("a", { href: messageUrl(origin) }, `Forked from ${origin.session_id}`),
    ),
  ];
}
