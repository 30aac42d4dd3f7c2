package dev.recalld;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.recalld.v1.Turn;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class TurnsTest {
  static Turn turn(String id, int reachesBack, long... messageIds) {
    Turn.Builder turn = Turn.newBuilder().setId(id).setReachesBack(reachesBack);
    for (long messageId : messageIds) {
      turn.addMessagesBuilder().setId(messageId);
    }
    return turn.build();
  }

  @Test
  void aWindowReachesBackAlongAChainOfCalls() {
    var turns = List.of(turn("a", 0, 1), turn("b", 0, 2), turn("c", 1, 3), turn("d", 1, 4));
    var sizes = Stream.of(0, 1, 3, 9).map(maxTurns -> Turns.window(turns, maxTurns).size());
    assertEquals(List.of(0, 3, 3, 4), sizes.toList());
  }

  @Test
  void aGapInTheIdsMayHideACall() {
    assertTrue(Turns.holdsCalls(List.of(turn("a", 0, 1, 2), turn("b", 1, 3)), 1));
    assertTrue(Turns.holdsCalls(List.of(turn("a", 0, 1), turn("b", 0, 5)), 1));
    assertFalse(Turns.holdsCalls(List.of(turn("a", 0, 1), turn("b", 1, 5)), 1));
    assertFalse(Turns.holdsCalls(List.of(turn("b", 1, 3)), 0));
  }
}
