// A session's messages in order. It opens at the newest, or at the one that the URL names.

import { all, focus, h } from "../core/dom.js";
import { day } from "../core/format.js";
import { go, urlWith } from "../core/route.js";
import { button } from "../ui/controls.js";
import { messageItem } from "./message.js";
import { MessagePages } from "./pages.js";

const SHOWN_BEFORE_TARGET = 10;

/**
 * @param {Api.Session} session @param {Api.Stats} stats
 * @param {number} at The id to open at, or 0. @param {AbortSignal} signal
 */
export async function transcript(session, stats, at, signal) {
  const pages = new MessagePages(session, signal);
  const [newest, before, after] = await Promise.all([
    pages.last(stats),
    at > 0 ? pages.before(at) : [],
    at > 0 ? pages.after(at - 1) : [],
  ]);
  const shown = at > 0 ? [...before.slice(-SHOWN_BEFORE_TARGET), ...after] : newest;
  const list = h("ol", { class: "transcript", "aria-label": "Transcript", "data-list": true });
  /** @param {Api.Entry} message */
  const item = (message) => messageItem(session, message, Number(message.id) === at);
  const firstId = () => Number(shown[0]?.id ?? 0);
  const lastId = () => Number(shown.at(-1)?.id ?? 0);
  let isAtStart = at > 0 && !before.length;

  function refresh() {
    earlier.hidden = isAtStart || firstId() <= 1 || shown.length >= Number(stats.message_count);
    later.hidden = lastId() >= Number(newest.at(-1)?.id ?? 0);
    // The style sheet draws a date above each message that has one.
    const dates = shown.map((message) => day(message.timestamp));
    for (const [place, element] of all(list, ":scope > li").entries()) {
      element.dataset.day = dates[place] === dates[place - 1] ? "" : dates[place];
    }
  }
  async function showEarlier() {
    const page = await pages.before(firstId());
    const [anchor = list] = all(list, "article");
    const top = anchor.getBoundingClientRect().top;
    const items = page.map(item);
    isAtStart = !page.length;
    shown.unshift(...page);
    list.prepend(...items);
    refresh();
    list.closest(".scroll")?.scrollBy(0, anchor.getBoundingClientRect().top - top);
    focus(items.at(-1)?.querySelector("article") ?? anchor);
  }
  async function showLater() {
    const page = await pages.after(lastId());
    const items = page.map(item);
    shown.push(...page);
    list.append(...items);
    refresh();
    focus(items[0]?.querySelector("article") ?? list);
  }
  async function goToStart() {
    const [first] = await pages.after(0);
    go(urlWith({ at: first?.id }));
  }

  const earlier = h(
    "div",
    "more",
    button("Show earlier messages", showEarlier),
    button("Go to the first", goToStart, { class: "button quiet" }),
  );
  const later = h(
    "div",
    "more",
    button("Show later messages", showLater),
    button("Go to the newest", () => go(urlWith({ at: "" })), { class: "button quiet" }),
  );
  list.append(...shown.map(item));
  refresh();
  const isMissing = at > 0 && Number(after[0]?.id) !== at;
  const warning = isMissing && h("p", "warning-note target", `The session has no message #${at}.`);
  return [warning, earlier, list, later];
}
