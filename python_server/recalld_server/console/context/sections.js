// Splits a context's Markdown at its headings. The server escapes stored text that looks like one.

export const PARTS = {
  instructions: "Instructions",
  pinned: "Pinned memories",
  memories: "Memories",
  related: "Earlier messages",
  summaries: "Summaries",
  history: "This conversation",
  other: "Date and formatting",
};

/** @typedef {keyof typeof PARTS} Part */
/** @typedef {{part: Part, text: string}} Section */

/** @type {[RegExp, Part][]} */
const HEADINGS = [
  [/^# Pinned memories\n/, "pinned"],
  [/^# Memories\n/, "memories"],
  [/^# Relevant earlier messages\n/, "related"],
  [/^## summary depth /, "summaries"],
  [/^#/, "history"],
];

/**
 * The sections' texts add up to `text`.
 * @param {string} text @param {string} instructions
 */
export function sectionsOf(text, instructions) {
  /** @type {Section[]} */
  const sections = [];
  // Instructions are the caller's own, and may hold any heading.
  const own = instructions && text.slice(0, `${instructions}\n\n`.length);
  if (own) sections.push({ part: "instructions", text: own });
  for (const block of text.slice(own.length).split(/(?<=\n\n)(?=##? )/)) {
    const part = HEADINGS.find(([heading]) => heading.test(block))?.[1] ?? "other";
    const last = sections.at(-1);
    if (last?.part === part) last.text += block;
    else if (block) sections.push({ part, text: block });
  }
  return sections;
}
