import {
  create,
  type DescMessage,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import { v4 as uuid4 } from "uuid";
import { invalid } from "./errors.js";
import { checkFields } from "./fields.js";
import type { Memory } from "./gen/recalld/v1/memory_pb.js";

export interface Tenant {
  orgId: string;
  appName: string;
}

/**
 * Copies a request and fills in the org, the app and a request id where they are empty. It asks
 * for large payloads. The caller's object stays as it was, so sending it again is a new write.
 */
export function completed<Schema extends DescMessage>(
  schema: Schema,
  init: MessageInitShape<Schema>,
  tenant: Tenant,
): MessageShape<Schema> {
  checkFields(schema, init);
  const request = filled(schema, init, { orgId: tenant.orgId, requestId: uuid4() });
  if ("includeLargePayloads" in schema.field) request.includeLargePayloads = true;
  if (request.memory) request.memory = withSourceApp(request.memory as Memory, tenant);
  if (request.memories) {
    request.memories = (request.memories as Memory[]).map((each) => withSourceApp(each, tenant));
  }
  for (const name of ["scope", "session"]) {
    const owner = schema.field[name]?.message;
    if (owner) request[name] = filled(owner, request[name], { ...tenant });
  }
  return request as MessageShape<Schema>;
}

function withSourceApp(memory: Memory, { appName }: Tenant): Memory {
  const sources = memory.sources.map((each) => ({ ...each, appName: each.appName || appName }));
  return { ...memory, sources };
}

function filled(schema: DescMessage, init: unknown, defaults: Record<string, string>) {
  const given = encoding(() => create(schema, init as Record<string, unknown>));
  const message: Record<string, unknown> = { ...given };
  for (const [name, value] of Object.entries(defaults)) {
    if (name in schema.field) message[name] ||= value;
  }
  return message;
}

export function encode<Schema extends DescMessage>(
  schema: Schema,
  request: MessageShape<Schema>,
): Uint8Array {
  checkText("request", request);
  const { memory, memories = [] } = request as { memory?: Memory; memories?: Memory[] };
  for (const each of [memory, ...memories]) checkJson("metadata", each?.metadata ?? {});
  checkJson("metadata", (request as { metadata?: unknown }).metadata ?? {});
  return encoding(() => toBinary(schema, request));
}

function encoding<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw invalid("request", `can't be encoded: ${(error as Error).message}`);
  }
}

/** UTF-8 has no lone surrogates, and the encoder would replace them without a word. */
function checkText(field: string, value: unknown): void {
  if (typeof value === "string") {
    if (!value.isWellFormed()) throw invalid(field, "holds half of a surrogate pair");
  } else if (Array.isArray(value)) {
    for (const item of value) checkText(field, item);
  } else if (typeof value === "object" && value !== null && !ArrayBuffer.isView(value)) {
    for (const [key, item] of Object.entries(value)) {
      checkText(field, key);
      checkText(key, item);
    }
  }
}

/** The encoder would empty a bigint, a Date or a Map without a word. */
function checkJson(path: string, value: unknown): void {
  if (value === null || ["string", "number", "boolean"].includes(typeof value)) return;
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (kind !== "Object" && kind !== "Array") throw invalid(path, `must be JSON, not ${kind}`);
  for (const [key, item] of Object.entries(value as object)) checkJson(`${path}.${key}`, item);
}
