// A model of the Vercel AI SDK that says what it is told to, whole or as a stream.
import { simulateReadableStream } from "ai";
import { MockLanguageModelV3 } from "ai/test";

type Reply = Awaited<ReturnType<MockLanguageModelV3["doGenerate"]>>;
type Chunks = Awaited<ReturnType<MockLanguageModelV3["doStream"]>>["stream"];
type Chunk = Chunks extends ReadableStream<infer Item> ? Item : never;
export type Step = Reply["content"];

export const say = (text: string): Step => [{ type: "text", text }];
export const call = (toolCallId: string, toolName: string, input = {}): Step => [
  { type: "tool-call", toolCallId, toolName, input: JSON.stringify(input) },
];
export const think = (text: string, signature: string): Step => [
  { type: "reasoning", text, providerMetadata: { anthropic: { signature } } },
];

const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 },
};

/** `prompts` gets the prompt of each step, through JSON. */
export function scripted(...steps: (Step | Error)[]) {
  // biome-ignore lint/suspicious/noExplicitAny: parsed JSON.
  const prompts: { role: string; content: any }[][] = [];
  const next = async ({ prompt }: { prompt: unknown }): Promise<Reply> => {
    prompts.push(JSON.parse(JSON.stringify(prompt)));
    const content = steps.shift() ?? new Error("the script has ended");
    if (content instanceof Error) throw content;
    const unified = content.some((part) => part.type === "tool-call") ? "tool-calls" : "stop";
    return { content, finishReason: { unified, raw: undefined }, usage, warnings: [] };
  };
  const model = new MockLanguageModelV3({
    supportedUrls: { "*/*": [/./] },
    doGenerate: next,
    async doStream(options) {
      const { content, finishReason } = await next(options);
      const chunks: Chunk[] = [
        ...content.flatMap(asChunks),
        { type: "finish", finishReason, usage },
      ];
      const delays = { initialDelayInMs: null, chunkDelayInMs: null };
      return { stream: simulateReadableStream({ chunks, ...delays }) };
    },
  });
  return { model, prompts };
}

function asChunks(part: Step[number], place: number): Chunk[] {
  if (part.type !== "text" && part.type !== "reasoning") return [part];
  const id = String(place);
  return [
    { type: `${part.type}-start`, id },
    { type: `${part.type}-delta`, id, delta: part.text },
    { type: `${part.type}-end`, id, providerMetadata: part.providerMetadata },
  ];
}
