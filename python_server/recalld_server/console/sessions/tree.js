// A session's summaries as a tree. A summary's sources are read when it is opened.

import { batches } from "../core/api.js";
import { all, fill, h, withVariables } from "../core/dom.js";
import { count, days, number, shorten } from "../core/format.js";
import { go, messageUrl, route, urlWith } from "../core/route.js";
import { badge, button, longText, notice } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { Region } from "../ui/region.js";
import { speakerLabel } from "./message.js";

// The roots are the active context, which is read by a budget, from the newest back.
const FIRST_BUDGET = 16_000;
const MAX_BUDGET = 2 ** 31 - 1;
// The budget also pays for a heading above each entry, which costs less than this.
const HEADING_TOKENS = 100;
const MESSAGE_CHARS = 300;

/** @typedef {{session: Api.Session, firstId: number, lastId: number, open: Set<string>}} Tree */

/** @param {Api.Session} session @param {Api.Stats} stats @param {AbortSignal} signal */
export async function summaryTree(session, stats, signal) {
  if (stats.summary_count === "0") {
    return notice(
      "No summaries yet",
      "Older messages are folded into summaries as a session grows.",
    );
  }
  const element = h("div", "summaries");
  const intro =
    `${count(stats.message_count, "message")} are folded into ` +
    `${count(stats.active_entries, "entry", "entries")} of ${number(stats.active_tokens)}` +
    " tokens. A bar shows which part of the session a summary covers.";
  const entryCount = Number(stats.active_entries);
  const mostTokens = 2 * Number(stats.active_tokens) + HEADING_TOKENS * entryCount;
  const ampleBudget = Math.min(mostTokens, MAX_BUDGET);
  const open = new Set(route().params.open?.split(","));

  /** @param {number} max_tokens */
  async function draw(max_tokens) {
    const replies = await batches("GetContextEntries", { session, max_tokens }, signal);
    const roots = replies.flatMap((reply) => reply.entries);
    const [first, last] = [roots[0], roots.at(-1)];
    const firstId = Number(first?.summary?.first_message_id ?? first?.id);
    const lastId = Number(last?.summary?.last_message_id ?? last?.id);
    const tree = { session, firstId, lastId, open };
    // Counting the roots is not enough: a tool's result whose call was never stored is no root.
    const mayHaveOlder = roots.length < entryCount && max_tokens < ampleBudget;
    const showOlder = () => draw(Math.min(2 * max_tokens, ampleBudget));
    fill(
      element,
      h("p", "muted", intro),
      mayHaveOlder && h("div", "more", button("Show older entries", showOlder)),
      h(
        "ul",
        { class: "tree", "aria-label": "Summary tree", "data-list": true },
        nodes(tree, roots),
      ),
    );
  }
  await draw(FIRST_BUDGET);
  return element;
}

/** @param {Tree} tree @param {Api.Entry[]} entries @returns {HTMLElement[]} */
function nodes(tree, entries) {
  return entries.map((entry) =>
    entry.summary ? summaryNode(tree, entry, entry.summary) : messageNode(tree, entry),
  );
}

/** @param {Tree} tree @param {Api.Entry} message */
function messageNode({ session }, message) {
  const href = messageUrl({ ...session, entry_id: message.id });
  const link = h(
    "a",
    { class: "leaf", href, "data-item": true, onkeydown: leaveOnArrowLeft },
    speakerLabel(message),
    h("span", "text", shorten(message.content, MESSAGE_CHARS)),
    h("span", "muted", `#${message.id}`),
  );
  return h("li", {}, link);
}

/** @param {Tree} tree @param {Api.Entry} entry @param {Api.Summary} summary */
function summaryNode(tree, entry, summary) {
  const sources = new Region(h("div", "sources"));
  const toggle = h(
    "button",
    { type: "button", class: "branch", "data-item": true, onkeydown, onclick },
    icon("open"),
    h("strong", {}, count(summary.message_count, "message")),
    badge(`Depth ${entry.depth}`),
    h("span", "muted", days(entry.timestamp, summary.end_timestamp)),
    h("span", "muted cost", count(entry.token_count, "token")),
    coverage(tree, summary),
  );
  const item = h(
    "li",
    {},
    toggle,
    longText(entry.content, "text summary-text", { chars: 220 }),
    sources.element,
  );

  function draw() {
    const isOpen = tree.open.has(entry.id);
    toggle.ariaExpanded = String(isOpen);
    sources.element.hidden = !isOpen;
    if (!isOpen) return;
    sources.show(entry.id, async (signal) => {
      const replies = await batches("Expand", { session: tree.session, id: entry.id }, signal);
      const entries = replies.flatMap((reply) => reply.entries);
      return h("ul", {}, nodes(tree, entries));
    });
  }
  function onclick() {
    if (!tree.open.delete(entry.id)) tree.open.add(entry.id);
    draw();
    go(urlWith({ open: [...tree.open].join(",") }), { replace: true });
  }
  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const isOpen = tree.open.has(entry.id);
    if (event.altKey) return;
    if (event.key === (isOpen ? "ArrowLeft" : "ArrowRight")) onclick();
    else if (event.key === "ArrowRight") all(sources.element, "[data-item]")[0]?.focus();
    else leaveOnArrowLeft(event);
  }
  draw();
  return item;
}

/**
 * Moves the focus to the summary above.
 * @param {KeyboardEvent} event
 */
function leaveOnArrowLeft({ key, altKey, target }) {
  if (key !== "ArrowLeft" || altKey || !(target instanceof HTMLElement)) return;
  target.closest(".sources")?.parentElement?.querySelector("button")?.focus();
}

/** @param {Tree} tree @param {Api.Summary} summary */
function coverage({ firstId, lastId }, { first_message_id, last_message_id }) {
  const ids = lastId - firstId + 1;
  const title = `Messages #${first_message_id} to #${last_message_id}`;
  return withVariables(h("span", { class: "coverage", title }), {
    start: (Number(first_message_id) - firstId) / ids,
    length: (Number(last_message_id) - Number(first_message_id) + 1) / ids,
  });
}
