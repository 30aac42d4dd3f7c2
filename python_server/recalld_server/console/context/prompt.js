// The prompt as a model gets it: Markdown in the colours of its parts, or a provider's JSON.

import { h } from "../core/dom.js";
import { indentJson } from "../core/format.js";
import { button, longText, notice } from "../ui/controls.js";
import { toast } from "../ui/toast.js";

const SHOWN = { chars: 40_000, lines: 1000 };

/** @param {Api.Context} context @param {import("./sections.js").Section[]} sections */
export function promptCard({ text, prompt_json }, sections) {
  async function copy() {
    await navigator.clipboard.writeText(prompt_json || text);
    toast("Copied the prompt.");
  }
  const body = prompt_json
    ? [longText(indentJson(prompt_json), "code", SHOWN)]
    : sections.map(({ part, text }) => longText(text.trimEnd(), `code part-${part}`, SHOWN));
  const empty = notice("The prompt is empty", "Nothing stored bears on this query and fits.");
  // A browser offers the clipboard only over HTTPS and on loopback.
  const canCopy = isSecureContext && body.length > 0;
  return h(
    "section",
    { class: "card", "aria-label": "Prompt" },
    h("header", {}, h("h2", {}, "Prompt"), canCopy && button("Copy", copy, { class: "link" })),
    body.length ? h("div", "prompt", body) : empty,
  );
}
