// The memories and earlier messages of a context, each with its score in its parts.
//
// AssembleContext returns no scores. Recall and Search share its ranker, so they give them.

import { access } from "../core/access.js";
import { batches } from "../core/api.js";
import { h, withVariables } from "../core/dom.js";
import { day, shorten } from "../core/format.js";
import { messageUrl, urlOf } from "../core/route.js";
import { statusBadges } from "../memories/labels.js";
import { speakerOf } from "../sessions/message.js";
import { badge, notice } from "../ui/controls.js";

// As many as AssembleContext considers.
const MEMORY_LIMIT = 100;
const MESSAGE_LIMIT = 250;
const LEFT_OUT_SHOWN = 5;
const TEXT_CHARS = 260;
// These always have the same colour. The other signals take theirs in turn.
const MAIN_SIGNALS = ["meaning", "keywords"];
const OTHER_COLOURS = 4;

/** @typedef {{session: Api.Session, query: string, store_id: string, time_zone: string}} Request */
/** @typedef {{key: string, href: string, text: string, facts: Child, score?: Api.Score}} Hit */

/** @param {Request} request @param {Api.Context} context @param {AbortSignal} signal */
export async function hitsCard(request, context, signal) {
  const { session, store_id } = request;
  const question = context.history.findLast((e) => (e.effective_role || e.role) === "user");
  const asked = question?.content.slice(0, access.server?.limits.max_query_chars).toWellFormed();
  const query = request.query.trim() ? request.query : asked;
  const [recalled, found] = query ? await rank({ ...request, query }, signal) : [[], []];

  /** @param {Api.Memory} memory @param {Api.Score} [score] @returns {Hit} */
  const ofMemory = (memory, score) => ({
    key: memory.id,
    href: urlOf("memories", { store: store_id, id: memory.id }),
    text: memory.content,
    facts: [statusBadges(memory), h("span", {}, day(memory.occurred_at ?? memory.updated_at))],
    score,
  });
  /** @param {Api.Entry} entry @param {Api.Score} [score] @returns {Hit} */
  const ofMessage = (entry, score) => ({
    key: `${entry.id} ${entry.session_id}`,
    href: messageUrl({ ...session, session_id: entry.session_id, entry_id: entry.id }),
    text: entry.content,
    facts: [
      entry.outdated && badge("Outdated", "warning"),
      h("span", {}, `${speakerOf(entry)}, ${day(entry.timestamp)}`),
    ],
    score,
  });

  const inHistory = new Set(context.history.map((entry) => ofMessage(entry).key));
  const groups = [
    group(
      "Memories",
      context.memories.map(({ memory }) => ofMemory(memory)),
      recalled.map((hit) => ofMemory(hit.memory, hit)),
    ),
    group(
      "Earlier messages",
      context.related.map((entry) => ofMessage(entry)),
      found.map((hit) => ofMessage(hit.entry, hit)).filter((hit) => !inHistory.has(hit.key)),
    ),
  ].filter(Boolean);
  return h(
    "section",
    { class: "card hits", "aria-label": "Hits" },
    h("header", {}, h("h2", {}, "Hits"), h("span", "muted", "As Recall and Search score them")),
    groups.length
      ? groups
      : notice("No hits", "There are no memories or earlier messages to rank."),
  );
}

/**
 * @param {Request} request
 * @param {AbortSignal} signal
 * @returns {Promise<[Api.MemoryHit[], Api.EntryHit[]]>}
 */
async function rank({ session, query, store_id, time_zone }, signal) {
  const { org_id, user_id } = session;
  const common = { query, time_zone, explain: true, skip_rerank: true };
  // Sessions without a user belong to different people, so a context quotes only its own.
  const searched = user_id ? { ...session, session_id: "" } : session;
  const filter = { kind: "ENTRY_KIND_MESSAGE" };
  const [memories, messages] = await Promise.all([
    batches(
      "Recall",
      { ...common, scope: { org_id, user_id, store_id }, limit: MEMORY_LIMIT },
      signal,
    ),
    batches("Search", { ...common, session: searched, filter, limit: MESSAGE_LIMIT }, signal),
  ]);
  return [memories.flatMap((reply) => reply.hits), messages.flatMap((reply) => reply.hits)];
}

/** @param {string} title @param {Hit[]} included @param {Hit[]} ranked Best first, with scores. */
function group(title, included, ranked) {
  if (!included.length && !ranked.length) return null;
  const scores = new Map(ranked.map((hit) => [hit.key, hit.score]));
  const keys = new Set(included.map((hit) => hit.key));
  const places = new Map(ranked.map((hit, place) => [hit.key, place]));
  /** @param {Hit} hit */
  const place = (hit) => places.get(hit.key) ?? ranked.length;
  const shown = included
    .map((hit) => ({ ...hit, score: scores.get(hit.key) }))
    .sort((a, b) => place(a) - place(b));
  const leftOut = ranked.filter((hit) => !keys.has(hit.key)).slice(0, LEFT_OUT_SHOWN);
  const fullBar = Math.max(...ranked.map((hit) => gains(hit.score)));
  /** @param {Hit[]} hits */
  const list = (hits) =>
    h("ol", { "data-list": true }, ...hits.map((hit) => hitItem(hit, fullBar)));
  const summary = h("summary", {}, "The best that were left out");
  return h(
    "section",
    { "aria-label": title },
    h("h3", "caption", `${title}: ${shown.length || "none"} in the prompt`),
    list(shown),
    leftOut.length > 0 && h("details", { open: !shown.length }, summary, list(leftOut)),
  );
}

/**
 * The sum of the parts that raise a score.
 * @param {Api.Score} [score]
 */
function gains(score) {
  return score?.score_parts.reduce((sum, { value }) => sum + Math.max(value, 0), 0) ?? 0;
}

/** @param {Hit} hit @param {number} fullBar The gains that fill a bar. */
function hitItem({ href, text, facts, score }, fullBar) {
  const similarity = score?.relevance?.toFixed(2);
  return h(
    "li",
    "hit",
    h("a", { class: "text", href, "data-item": true }, shorten(text, TEXT_CHARS)),
    h("strong", { class: "score", title: "Score" }, score?.score.toFixed(2).replace("-", "−")),
    h("div", "facts", facts, similarity && h("span", {}, `Similarity ${similarity}`)),
    score
      ? scoreParts(score, fullBar)
      : h("p", "facts", "Not ranked: it is pinned, or belongs with a hit."),
  );
}

/** @param {Api.Score} score @param {number} fullBar */
function scoreParts(score, fullBar) {
  const parts = score.score_parts.filter(({ value }) => Math.abs(value) >= 0.005);
  const others = parts.map(({ name }) => name).filter((name) => !MAIN_SIGNALS.includes(name));
  /** @param {string} name */
  const colour = (name) =>
    `signal-${others.includes(name) ? others.indexOf(name) % OTHER_COLOURS : name}`;
  const segments = parts
    .filter(({ value }) => value > 0)
    .map(({ name, value }) =>
      withVariables(h("span", { class: colour(name), title: name }), { size: value / fullBar }),
    );
  const legend = parts.map(({ name, value }) =>
    h(
      "div",
      value > 0 ? colour(name) : "signal-loss",
      h("dt", "swatch", name.replaceAll("_", " ")),
      h("dd", {}, `${value > 0 ? "+" : "−"}${Math.abs(value).toFixed(2)}`),
    ),
  );
  return [h("div", { class: "bar", "aria-hidden": "true" }, segments), h("dl", "legend", legend)];
}
