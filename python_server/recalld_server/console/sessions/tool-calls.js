// Finds the tool calls in a message's text.
//
// The server writes each call into `content` as `name(arguments)`, starting a line. The payload
// says which names are tools, so that ordinary text of that form is not taken for a call.

const NAME_KEYS = ["name", "toolName", "tool_name"];
const ARGUMENT_KEYS = ["arguments", "input", "args"];
const MAX_DEPTH = 8;

/**
 * Every provider puts a tool's name beside its arguments.
 * @param {any} value @returns {string[]}
 */
function toolNames(value, depth = MAX_DEPTH) {
  if (typeof value !== "object" || value === null || depth === 0) return [];
  const name = NAME_KEYS.map((key) => value[key]).find((name) => typeof name === "string");
  if (name && ARGUMENT_KEYS.some((key) => key in value)) return [name];
  return Object.values(value).flatMap((inner) => toolNames(inner, depth - 1));
}

/**
 * All of the content, in order. A piece with a `tool` is a call, and its text is the arguments.
 * @param {Api.Entry} message @returns {{tool?: string, text: string}[]}
 */
export function splitAtCalls({ content, payload_json }) {
  const names = payload_json ? toolNames(JSON.parse(payload_json)) : [];
  if (!names.length) return [{ text: content }];
  /** @type {{tool?: string, text: string}[]} */
  const pieces = [];
  /** @type {{tool?: string, text: string} | undefined} */
  let open;
  for (const line of content.split("\n")) {
    const tool = open?.tool ? undefined : names.find((name) => line.startsWith(`${name}(`));
    if (open && !tool) {
      open.text += `\n${line}`;
    } else {
      open = { tool, text: tool ? line.slice(tool.length + 1) : line };
      pieces.push(open);
    }
    if (open.tool && /(^|[}\]])\)$/.test(open.text.slice(-2))) {
      open.text = open.text.slice(0, -1);
      open = undefined;
    }
  }
  return pieces;
}
