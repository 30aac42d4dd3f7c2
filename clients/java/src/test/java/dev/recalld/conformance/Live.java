package dev.recalld.conformance;

import static dev.recalld.Values.message;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.recalld.PersistentMemory;
import dev.recalld.RecalldClient;
import dev.recalld.RecalldException;
import dev.recalld.Values;
import dev.recalld.v1.CreateStoreRequest;
import dev.recalld.v1.Entry;
import dev.recalld.v1.ExportRequest;
import dev.recalld.v1.IngestRequest;
import dev.recalld.v1.ListStoresRequest;
import dev.recalld.v1.Session;
import io.grpc.Status.Code;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.function.Executable;

/**
 * Checks beyond the conformance scenario, against RECALLD_ADDRESS. CUT_ONCE_ADDRESS is a proxy to
 * the same server that cuts one connection after 4 MB.
 */
public final class Live {
  private static final Session SESSION = Values.session("u1", "s1");

  private Live() {}

  public static void main(String[] args) {
    var client = RecalldClient.builder().orgId(newOrg()).build();
    try (client) {
      writersInterleave(client);
      aCutExportIsImportedWhole(client);
      limitsHaveTheirCodes(client);
      Thread.currentThread().interrupt();
      assertFails(Code.CANCELLED, client::getServerInfo);
      assertTrue(Thread.interrupted());
    }
    assertFails(Code.CANCELLED, client::getServerInfo);
  }

  private static void writersInterleave(RecalldClient client) {
    var mine = PersistentMemory.unbounded(client, SESSION);
    var theirs = PersistentMemory.windowed(client, SESSION, 0);
    mine.hydrate();
    mine.pushTurn("t1", said("a"));
    mine.refresh();
    theirs.pushTurn(said("b"));
    mine.pushTurn(said("c"));
    mine.pushTurn("t1", said("a"));
    assertFails(Code.ALREADY_EXISTS, () -> mine.pushTurn("t1", said("other")));
    mine.hydrate();
    assertEquals(List.of("a", "c"), contents(mine));
    assertEquals(0, theirs.size());
    mine.refresh();
    assertEquals(List.of("a", "b", "c"), contents(mine));
    assertEquals(theirs.invocationId(), mine.turns().get(1).getInvocationId());
    assertEquals(7, UUID.fromString(theirs.invocationId()).version());
    theirs.clearStore();
    theirs.pushTurn(said("d"));
    mine.refresh();
    assertEquals(List.of("d"), contents(mine));
  }

  private static void aCutExportIsImportedWhole(RecalldClient client) {
    var large =
        message("user", "large").toBuilder().setPayloadJson('"' + "x".repeat(900_000) + '"');
    var ingest = IngestRequest.newBuilder().setSession(SESSION);
    String org = newOrg();
    client
        .withOrgId(org)
        .ingest(ingest.addAllMessages(Collections.nCopies(6, large.build())).build());
    try (var source = RecalldClient.builder().address(System.getenv("CUT_ONCE_ADDRESS")).build()) {
      var records =
          source.exportRecords(ExportRequest.newBuilder().setOrgId(org).setWholeOrg(true).build());
      assertEquals(
          6, client.withOrgId(newOrg()).importRecords(records).getImported().getMessages());
    }
  }

  private static void limitsHaveTheirCodes(RecalldClient client) {
    assertFails(Code.DEADLINE_EXCEEDED, client.withTimeout(Duration.ofNanos(1))::getServerInfo);
    try (var small = RecalldClient.builder().maxMessageBytes(20).build()) {
      assertFails(Code.RESOURCE_EXHAUSTED, small::getServerInfo);
      assertFails(
          Code.RESOURCE_EXHAUSTED,
          () -> small.createStore(CreateStoreRequest.getDefaultInstance()));
    }
    var stores = client.listStores(ListStoresRequest.newBuilder().setLimit(-1).build());
    assertEquals(
        "limit", assertFails(Code.INVALID_ARGUMENT, stores::hasNext).details().get("field"));
    assertFails(Code.INVALID_ARGUMENT, stores::hasNext);
  }

  private static String newOrg() {
    return UUID.randomUUID().toString();
  }

  private static List<Entry> said(String text) {
    return List.of(message("user", text));
  }

  private static List<String> contents(PersistentMemory memory) {
    return memory.messages().stream().map(Entry::getContent).toList();
  }

  private static RecalldException assertFails(Code code, Executable call) {
    var error = assertThrows(RecalldException.class, call);
    assertEquals(code, error.code(), error.getMessage());
    return error;
  }
}
