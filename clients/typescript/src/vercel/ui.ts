/** The inverse of the SDK's `convertToModelMessages`, which the SDK doesn't have. */

import type { ModelMessage, ToolResultPart, UIMessage } from "ai";
import type { Turn } from "../gen/recalld/v1/persistent_memory_pb.js";
import { modelMessages, type Part, partsOf } from "./stored.js";

// The SDK's own types tie the fields of a tool's part to its state, which changes here.
type UiPart = Record<string, unknown> & { type: string; approval?: { id: string } };
type FileData = string | { type?: string; data?: string; url?: URL; text?: string };

/** The question has the turn's id. The steps of its answer are one message. */
export function uiMessages(turn: Turn): UIMessage[] {
  const messages: { id: string; role: ModelMessage["role"]; parts: UiPart[] }[] = [];
  for (const message of modelMessages(turn.messages)) {
    if (message.role === "system") continue;
    const role = message.role === "user" ? "user" : "assistant";
    let last = messages.at(-1);
    if (last?.role !== role) {
      const id = role === "user" && !last ? turn.id : `${turn.id}-${messages.length}`;
      last = { id, role, parts: [] };
      messages.push(last);
    }
    if (message.role === "assistant") last.parts.push({ type: "step-start" });
    for (const part of partsOf(message)) add(last.parts, part);
  }
  // Through JSON, so that no field is undefined.
  return JSON.parse(JSON.stringify(messages.filter(({ parts }) => parts.length > 0)));
}

function add(parts: UiPart[], part: Part): void {
  const call = (id: string) => parts.findLast((each) => each.toolCallId === id) ?? {};
  switch (part.type) {
    case "tool-call":
      parts.push({
        type: `tool-${part.toolName}`,
        toolCallId: part.toolCallId,
        state: "input-available",
        input: part.input,
        providerExecuted: part.providerExecuted,
        callProviderMetadata: part.providerOptions,
      });
      break;
    case "tool-result":
      Object.assign(call(part.toolCallId), outcome(part, call(part.toolCallId)));
      break;
    case "tool-approval-request": {
      const { type: _, approvalId, toolCallId, ...rest } = part;
      const approval = { id: approvalId, ...rest };
      Object.assign(call(toolCallId), { state: "approval-requested", approval });
      break;
    }
    case "tool-approval-response": {
      const asked = parts.findLast((each) => each.approval?.id === part.approvalId);
      const approval = { ...asked?.approval, approved: part.approved, reason: part.reason };
      Object.assign(asked ?? {}, { state: "approval-responded", approval });
      break;
    }
    default:
      parts.push(content(part));
  }
}

function content(part: Part): UiPart {
  const { providerOptions, data, image, ...rest } = part as UiPart;
  const shown = { ...rest, providerMetadata: providerOptions };
  if (!(data ?? image)) return shown;
  const mediaType = (rest.mediaType as string | undefined) ?? "image/*";
  const url = urlOf((data ?? image) as FileData, mediaType);
  return { ...shown, type: image ? "file" : part.type, mediaType, url };
}

function urlOf(data: FileData, mediaType: string): string {
  if (typeof data === "string") {
    return URL.canParse(data) ? data : `data:${mediaType};base64,${data}`;
  }
  if (data.data) return urlOf(data.data, mediaType);
  return data.url?.href ?? `data:${mediaType},${encodeURIComponent(data.text ?? "")}`;
}

function outcome({ output, providerOptions }: ToolResultPart, call: object): object {
  const { approval } = call as { approval?: { approved?: boolean } };
  if (output.type === "execution-denied" || approval?.approved === false) {
    return { state: "output-denied" };
  }
  const metadata = { resultProviderMetadata: providerOptions };
  if (!output.type.startsWith("error")) {
    return { state: "output-available", output: output.value, ...metadata };
  }
  const errorText = typeof output.value === "string" ? output.value : JSON.stringify(output.value);
  return { state: "output-error", errorText, ...metadata };
}
