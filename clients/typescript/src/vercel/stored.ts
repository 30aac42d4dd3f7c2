/** Stored entries as the SDK's messages. */

import type { ModelMessage } from "ai";
import type { Entry } from "../gen/recalld/v1/common_pb.js";

export type Part = Exclude<ModelMessage["content"], string>[number];

const ROLES = ["system", "user", "assistant", "tool"];
// Other libraries have parts of some of these types, but without these fields.
const FIELD_BY_TYPE: Record<string, string> = {
  text: "text",
  reasoning: "text",
  image: "image",
  file: "mediaType",
  "reasoning-file": "mediaType",
  custom: "kind",
  "tool-call": "toolCallId",
  "tool-result": "output",
  "tool-approval-request": "approvalId",
  "tool-approval-response": "approvalId",
};

export function partsOf({ content }: ModelMessage): Part[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

/** A message that another library stored, or that was redacted, is given as its text. */
export function modelMessages(entries: Entry[]): ModelMessage[] {
  return entries.flatMap((entry): ModelMessage[] => {
    const payload = JSON.parse(entry.payloadJson || "null");
    if (isModelMessage(payload) && payload.role === entry.role) return [withUrls(payload)];
    const role = entry.effectiveRole || entry.role;
    if (role === "tool" || !entry.content) return [];
    const known = role === "assistant" || role === "system";
    return [{ role: known ? role : "user", content: entry.content }];
  });
}

/** Version 7 wants a `URL` in a file's `{ type: "url", url }`, which JSON has made text. */
export function withUrls(message: ModelMessage): ModelMessage {
  const files = partsOf(message).flatMap((part): unknown[] =>
    part.type === "tool-result" && part.output.type === "content" ? part.output.value : [part],
  );
  for (const { data } of files as { data?: { type?: string; url: string | URL } }[]) {
    if (data?.type === "url") data.url = new URL(data.url);
  }
  return message;
}

function isModelMessage(payload: Partial<ModelMessage> | null): payload is ModelMessage {
  const { role = "", content } = payload ?? {};
  if (!ROLES.includes(role)) return false;
  if (typeof content === "string") return role !== "tool";
  return Array.isArray(content) && content.every((part) => isPart(part));
}

function isPart(part: { type?: string } | null): boolean {
  const field = FIELD_BY_TYPE[part?.type ?? ""];
  return field !== undefined && field in (part as object);
}
