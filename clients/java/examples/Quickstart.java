import static dev.recalld.Values.message;

import dev.recalld.PersistentMemory;
import dev.recalld.RecalldClient;
import dev.recalld.Values;
import dev.recalld.v1.AssembleContextRequest;
import dev.recalld.v1.Memory;
import dev.recalld.v1.MemoryHit;
import dev.recalld.v1.MemoryKind;
import dev.recalld.v1.RecallRequest;
import dev.recalld.v1.RememberRequest;

/** Remembers a preference, stores a turn, and assembles the context for a model call. */
public class Quickstart {
  public static void main(String[] args) {
    try (var client = RecalldClient.builder().appName("travel").build()) {
      var scope = Values.userScope("u1");
      var memory =
          Memory.newBuilder()
              .setContent("Prefers aisle seats")
              .setKind(MemoryKind.MEMORY_KIND_PREFERENCE);
      client.remember(RememberRequest.newBuilder().setScope(scope).setMemory(memory).build());

      var recall = RecallRequest.newBuilder().setScope(scope).setQuery("which seat?").build();
      for (MemoryHit hit : client.recall(recall)) {
        System.out.printf("%.2f %s%n", hit.getScore(), hit.getMemory().getContent());
      }

      var session = Values.session("u1", "s1");
      var chat = PersistentMemory.windowed(client, session, 20);
      chat.hydrate();
      chat.pushTurn(
          message("user", "I fly to Lisbon on Friday."),
          message("assistant", "Shall I book a seat?"));

      var assemble =
          AssembleContextRequest.newBuilder()
              .setSession(session)
              .setQuery("Book me a seat")
              .setMaxTokens(2000);
      System.out.println(client.assembleContext(assemble.build()).getText());
    }
  }
}
