package dev.recalld;

import static dev.recalld.TurnsTest.turn;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.recalld.v1.ExportRequest;
import dev.recalld.v1.ExportResponse;
import dev.recalld.v1.HydrateRequest;
import dev.recalld.v1.HydrateResponse;
import dev.recalld.v1.Turn;
import io.grpc.Status.Code;
import java.util.List;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class ReadersTest {
  @Test
  void aBrokenHydrateResumesAndJoinsTheTurn() {
    var reader =
        new TurnReader(HydrateRequest.newBuilder().setMaxTurns(2).build(), OptionalLong.empty());
    assertEquals(
        List.of(turn("a", 0, 1)), reader.feed(batch(7, turn("a", 0, 1), turn("b", 0, 2, 3))));
    assertEquals(HydrateRequest.newBuilder().setAfterId(3).build(), reader.nextRequest());
    Turn rest = turn("b", 1, 4).toBuilder().setContinued(true).build();
    assertEquals(List.of(), reader.feed(batch(7, rest)));
    assertEquals(List.of(turn("b", 1, 2, 3, 4)), reader.finish());
    assertAborted(() -> reader.feed(batch(8)));
  }

  @Test
  void aReplayedExportMustRepeatItself() {
    var reader = new RecordReader(ExportRequest.getDefaultInstance());
    assertEquals(List.of(1L, 2L), replay(reader, 1, 2));
    assertEquals(List.of(3L), replay(reader, 1, 2, 3));
    assertAborted(() -> replay(reader, 9, 2, 3, 4));
    assertAborted(() -> replay(reader, 1, 2));
  }

  private static HydrateResponse batch(long epoch, Turn... turns) {
    return HydrateResponse.newBuilder().setEpoch(epoch).addAllTurns(List.of(turns)).build();
  }

  private static List<Long> replay(RecordReader reader, long... ids) {
    var reply = ExportResponse.newBuilder();
    for (long id : ids) {
      reply.addRecordsBuilder().getEntryBuilder().setId(id);
    }
    reader.nextRequest();
    var fresh = reader.feed(reply.build());
    reader.finish();
    return fresh.stream().map(record -> record.getEntry().getId()).toList();
  }

  private static void assertAborted(Executable read) {
    assertEquals(Code.ABORTED, assertThrows(RecalldException.class, read).code());
  }
}
