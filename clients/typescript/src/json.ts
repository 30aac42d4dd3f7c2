import { base64Encode } from "@bufbuild/protobuf/wire";

/**
 * Lets `JSON.stringify` write a result: each object in it that holds a bigint or bytes gets a
 * `toJSON`. That is not enumerable, so comparing, cloning and sending the object ignore it.
 */
export function withToJson<T>(result: T): T {
  if (typeof result !== "object" || result === null || result instanceof Uint8Array) return result;
  const values = Object.values(result);
  if (!Array.isArray(result) && values.some(isNotJson)) {
    Object.defineProperty(result, "toJSON", { value: toJSON, configurable: true, writable: true });
  }
  for (const value of values) withToJson(value);
  return result;
}

function isNotJson(value: unknown): boolean {
  const item = Array.isArray(value) ? value[0] : value;
  return typeof item === "bigint" || item instanceof Uint8Array;
}

function toJSON(this: object): object {
  return Object.fromEntries(Object.entries(this).map(([key, value]) => [key, asJson(value)]));
}

function asJson(value: unknown): unknown {
  if (typeof value === "bigint") return value.toString();
  if (value instanceof Uint8Array) return base64Encode(value);
  return Array.isArray(value) ? value.map(asJson) : value;
}
