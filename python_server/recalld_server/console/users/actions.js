// Exporting and erasing one user.

import { call, stream } from "../core/api.js";
import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { field } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { toast } from "../ui/toast.js";

const DOWNLOAD_START_MS = 60_000;

/**
 * Saves a file that `recalld import` reads.
 * @param {string} org_id @param {string} user_id
 */
export async function exportUser(org_id, user_id) {
  // The browser may keep blobs on disk, so a large export needs little memory.
  const parts = [];
  let written = 0;
  let isWhole = false;
  toast(`Exporting ${user_id}…`);
  for await (const { records } of stream("Export", { org_id, user_id })) {
    parts.push(new Blob(records.map((record) => `${JSON.stringify(record)}\n`)));
    written += records.length;
    isWhole ||= records.some((record) => record.trailer);
  }
  if (!isWhole) throw new Error("The export was cut off, so no file was saved.");
  const href = URL.createObjectURL(new Blob(parts, { type: "application/jsonl" }));
  h("a", { href, download: `recalld-${user_id}.jsonl` }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_START_MS);
  toast(`Exported ${count(written, "record")} of ${user_id}.`);
}

/**
 * Resolves to whether the user was erased.
 * @param {string} org_id @param {Api.User} user
 */
export async function eraseUser(org_id, user) {
  const { user_id } = user;
  const held = new Intl.ListFormat("en-GB").format([
    count(user.memory_count, "active memory", "active memories"),
    count(user.session_count, "session"),
    count(user.message_count, "message"),
  ]);
  const word = h("input", { required: true, pattern: "erase", autofocus: true });
  word.autocomplete = "off";
  word.autocapitalize = "off";
  const reply = await ask({
    title: "Erase this user?",
    body: [
      h("blockquote", "text", user_id),
      h(
        "p",
        {},
        `This deletes all that the user has stored, including ${held}. It can't be undone.`,
      ),
      field("Type “erase” to confirm", word),
    ],
    confirm: "Erase user",
    danger: true,
    action: () => call("Erase", { org_id, user_id }),
  });
  if (reply) toast(`Erased ${user_id}.`);
  return Boolean(reply);
}
