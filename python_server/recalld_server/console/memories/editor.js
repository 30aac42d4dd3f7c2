// The form that adds, edits or supersedes a memory.

import { access } from "../core/access.js";
import { call, hasCode } from "../core/api.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { checkbox, field, select } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { toast } from "../ui/toast.js";
import { KINDS, TYPES } from "./labels.js";

/**
 * @typedef {Pick<Api.Memory, "content" | "kind" | "memory_type" | "importance"
 *   | "tags" | "pinned">} Fields
 */

/** @param {Partial<Fields>} start */
function memoryForm(start) {
  const content = h("textarea", { required: true, autofocus: true, rows: 4 }, start.content);
  const kind = select({}, KINDS, start.kind);
  const type = select({}, TYPES, start.memory_type);
  const importance = h("input", { type: "number", min: 1, max: 10, required: true });
  importance.valueAsNumber = start.importance ?? 5;
  const tags = h("input", { value: start.tags?.join(", "), autocomplete: "off" });
  const pinned = checkbox("Pin it, so that it is in every context", { checked: start.pinned });
  const limit = number(access.server?.limits.max_content_chars ?? 0);
  const body = [
    field("Content", content, `Up to ${limit} characters.`),
    h(
      "div",
      "field-row",
      field("Kind", kind),
      field("Type", type),
      field("Importance", importance),
    ),
    field("Tags", tags, "Separate them with commas."),
    pinned.element,
  ];
  const shown = { content: content.value, tags: tags.value };
  // A control can't hold every text, such as a tag with a comma, so only edits are read from it.
  /** @returns {Fields} */
  const read = () => ({
    content: content.value === shown.content ? (start.content ?? "") : content.value,
    kind: kind.value,
    memory_type: type.value,
    importance: importance.valueAsNumber,
    tags: tags.value === shown.tags ? (start.tags ?? []) : splitTags(tags.value),
    pinned: pinned.input.checked,
  });
  return { body, read };
}

/** @param {string} text */
function splitTags(text) {
  return text
    .split(",")
    .map((tag) => tag.trim())
    .filter(Boolean);
}

/** @param {Api.Scope} scope @param {Api.Memory} [superseded] */
export async function addMemory(scope, superseded) {
  const form = memoryForm({ ...superseded, content: "" });
  const reply = await ask({
    title: superseded ? "Supersede this memory" : "Add a memory",
    body: [
      superseded && h("blockquote", "text", superseded.content),
      superseded && h("p", {}, "Say what is true now. The old memory stays in the timeline."),
      form.body,
    ],
    confirm: "Save",
    action() {
      const memory = { ...form.read(), path: superseded?.path, metadata: superseded?.metadata };
      return call("Remember", { scope, memory, supersedes: superseded?.id });
    },
  });
  if (reply) toast(reply.created ? "Memory added." : "That memory was there already.");
  return reply?.memory;
}

/**
 * Writes only the fields that changed, and only if nobody else has changed the memory.
 * @param {Api.Scope} scope @param {Api.Memory} memory
 */
export async function editMemory(scope, memory) {
  const form = memoryForm(memory);
  const before = new Map(Object.entries(form.read()));

  async function save() {
    const changed = Object.entries(form.read()).filter(
      ([name, value]) => JSON.stringify(value) !== JSON.stringify(before.get(name)),
    );
    if (!changed.length) return memory;
    const request = {
      scope,
      memory: { id: memory.id, ...Object.fromEntries(changed) },
      // In JSON, a field mask names its fields in camel case.
      update_mask: changed.map(([name]) => name.replace("memory_type", "memoryType")).join(","),
      expected_revision: memory.revision,
    };
    const reply = await call("UpdateMemory", request).catch((error) => {
      if (!hasCode(error, "aborted")) throw error;
      throw new Error("Someone else has changed this memory. Copy your text, and reload the page.");
    });
    toast("Memory saved.");
    return reply.memory;
  }
  return ask({ title: "Edit this memory", body: form.body, confirm: "Save", action: save });
}
