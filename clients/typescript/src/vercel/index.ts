/** Stored history and budgeted context for the Vercel AI SDK, versions 6 and 7. */

export { type ChatOptions, RecalldChat } from "./chat.js";
export type { ChatInput } from "./input.js";
export type { ChatTurn } from "./turn.js";
