// Remembers a preference, stores a turn and assembles a context for a model call.
import { Client, MemoryKind, PersistentMemory, tlsFromEnv } from "recalld-client";

const client = new Client({ tls: tlsFromEnv() });
try {
  const scope = { userId: "u1" };
  await client.remember({
    scope,
    memory: { content: "Prefers aisle seats", kind: MemoryKind.PREFERENCE },
  });
  for await (const hit of client.recall({ scope, query: "where to sit" })) {
    console.log("Recalled:", hit.memory?.content);
  }

  const session = { userId: "u1", sessionId: "s1" };
  const chat = new PersistentMemory(client, session, { maxTurns: 20 });
  await chat.hydrate();
  await chat.pushTurn([
    { role: "user", content: "I fly to Oslo on Monday." },
    { role: "assistant", content: "Shall I book a seat?" },
  ]);
  console.log("Turns:", chat.length);

  const context = await client.assembleContext({
    session,
    query: "Book me a seat",
    maxTokens: 2000,
  });
  console.log(context.text);
} finally {
  client.close();
}
