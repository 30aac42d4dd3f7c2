import type { ModelMessage } from "ai";
import { v4 as uuid4 } from "uuid";
import { warn } from "#platform";

/** Spread it into `generateText` or `streamText`, for one call. */
export interface ChatTurn {
  /** The stored messages of the newest turn. The model gets those of `prepareStep` instead. */
  messages: ModelMessage[];
  /** Gives the model the budgeted context. */
  prepareStep(step: {
    stepNumber: number;
    messages: ModelMessage[];
  }): Promise<{ messages: ModelMessage[] }>;
  /** Stores the step. */
  onStepFinish(step: { response: { messages: ModelMessage[] } }): Promise<void>;
}

/** Writes in order. One that fails stays first in line, with its request id. */
export class Writes {
  readonly #store: (messages: ModelMessage[], requestId: string) => Promise<unknown>;
  readonly #waiting: { messages: ModelMessage[]; requestId: string }[] = [];

  constructor(store: (messages: ModelMessage[], requestId: string) => Promise<unknown>) {
    this.#store = store;
  }

  add(messages: ModelMessage[]): void {
    if (messages.length > 0) this.#waiting.push({ messages, requestId: uuid4() });
  }

  async flush(): Promise<void> {
    for (let next = this.#waiting[0]; next; next = this.#waiting[0]) {
      await this.#store(next.messages, next.requestId);
      if (this.#waiting[0] === next) this.#waiting.shift();
    }
  }
}

export function chatTurn(
  messages: ModelMessage[],
  writes: Writes,
  assemble: () => Promise<ModelMessage[]>,
): ChatTurn {
  // Version 6 gives each step the response messages of the whole call, and version 7 its own.
  let isCumulative = true;
  let count = 0;
  return {
    messages,
    async prepareStep(step) {
      if (step.stepNumber === 0) {
        // The SDK has run the calls that were approved since the last turn.
        const results = step.messages.slice(messages.length);
        writes.add(results);
        count = results.length;
        isCumulative = !("responseMessages" in step);
      }
      await writes.flush();
      return { messages: await assemble() };
    },
    async onStepFinish({ response }) {
      writes.add(response.messages.slice(isCumulative ? count : 0));
      count = response.messages.length;
      // The SDK ignores what this callback throws.
      await writes.flush().catch((error) => warn(`a step is not stored yet: ${error.message}`));
    },
  };
}
