// Calls to the server's public HTTP API, with the visitor's key.

/** @type {Record<keyof Api.Replies, string>} */
const SERVICES = {
  GetServerInfo: "AdminService",
  ListUsers: "AdminService",
  Export: "AdminService",
  Erase: "AdminService",
  ListStores: "MemoryStoreService",
  ListMemories: "MemoryStoreService",
  Recall: "MemoryStoreService",
  GetMemory: "MemoryStoreService",
  GetHistory: "MemoryStoreService",
  Remember: "MemoryStoreService",
  UpdateMemory: "MemoryStoreService",
  Forget: "MemoryStoreService",
  ListSessions: "PersistentMemoryService",
  GetStats: "PersistentMemoryService",
  Hydrate: "PersistentMemoryService",
  RedactMessages: "PersistentMemoryService",
  Search: "ContextService",
  GetContextEntries: "ContextService",
  Expand: "ContextService",
  AssembleContext: "ContextService",
};
const KEY_ITEM = "recalld.key";

/** The key is in session storage, so it lasts until the tab is closed. */
export const apiKey = {
  get: () => sessionStorage.getItem(KEY_ITEM) ?? "",
  /** @param {string} key */
  set: (key) => sessionStorage.setItem(KEY_ITEM, key),
  clear: () => sessionStorage.removeItem(KEY_ITEM),
};

export class ApiError extends Error {
  /** @param {{code: string, message: string}} error */
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} error @param {string} code */
export function hasCode(error, code) {
  return error instanceof ApiError && error.code === code;
}

/**
 * For `.catch`: gives null for what doesn't exist.
 * @param {unknown} error
 */
export function nullIfMissing(error) {
  if (hasCode(error, "not_found")) return null;
  throw error;
}

/** @param {keyof Api.Replies} method @param {object} request @param {AbortSignal} [signal] */
async function post(method, request, signal) {
  const key = apiKey.get();
  const response = await fetch(`recalld.v1.${SERVICES[method]}/${method}`, {
    method: "POST",
    headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) },
    body: JSON.stringify(request),
    signal,
  }).catch((error) => {
    if (signal?.aborted) throw error;
    throw new ApiError({ code: "unavailable", message: "The server can't be reached." });
  });
  if (response.ok) return response;
  // A proxy's error page is not JSON.
  const error = await response.json().catch(() => null);
  const message = error?.message || `The server answered with HTTP status ${response.status}.`;
  if (response.status === 401 && method !== "GetServerInfo") dispatchEvent(new Event("keyrefused"));
  throw new ApiError({ code: error?.code ?? "unknown", message });
}

/**
 * @template {keyof Api.Replies} M
 * @param {M} method @param {object} request @param {AbortSignal} [signal]
 * @returns {Promise<Api.Replies[M]>}
 */
export async function call(method, request, signal) {
  return (await post(method, request, signal)).json();
}

/**
 * The batches of a server stream. Leaving the loop early cancels the call.
 * @template {keyof Api.Replies} M
 * @param {M} method @param {object} request @param {AbortSignal} [signal]
 * @returns {AsyncGenerator<Api.Replies[M]>}
 */
export async function* stream(method, request, signal) {
  const { body } = await post(method, request, signal);
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  try {
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const lines = chunk.value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      for (const line of lines) {
        const batch = JSON.parse(line);
        if (batch.error) throw new ApiError(batch.error);
        yield batch;
      }
    }
  } finally {
    // Cancelling a stream that has failed repeats the error, which is already on its way.
    reader.cancel().catch(() => {});
  }
  if (unfinished) throw new ApiError({ code: "unavailable", message: "The reply was cut off." });
}

/**
 * All batches of a server stream.
 * @template {keyof Api.Replies} M
 * @param {M} method @param {object} request @param {AbortSignal} [signal]
 */
export function batches(method, request, signal) {
  return Array.fromAsync(stream(method, request, signal));
}
