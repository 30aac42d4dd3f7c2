package dev.recalld;

import dev.recalld.v1.Turn;
import java.util.List;
import java.util.stream.IntStream;

/** The rules of a list of turns. */
final class Turns {
  private Turns() {}

  static long firstId(Turn turn) {
    return turn.getMessages(0).getId();
  }

  static long lastId(Turn turn) {
    return turn.getMessages(turn.getMessagesCount() - 1).getId();
  }

  /** Adds a turn to the end, or to the last turn if it continues that one. */
  static void append(List<Turn> turns, Turn turn) {
    int last = turns.size() - 1;
    if (last < 0 || !turn.getContinued() || !turns.get(last).getId().equals(turn.getId())) {
      turns.add(turn);
      return;
    }
    Turn.Builder joined = turns.get(last).toBuilder().addAllMessages(turn.getMessagesList());
    joined.setReachesBack(Math.max(joined.getReachesBack(), turn.getReachesBack()));
    turns.set(last, joined.build());
  }

  /** The last turns, with those that they reach back over. */
  static List<Turn> window(List<Turn> turns, int maxTurns) {
    int start = Math.max(turns.size() - maxTurns, 0);
    for (int index = turns.size() - 1; index >= start; index--) {
      start = Math.max(Math.min(start, index - turns.get(index).getReachesBack()), 0);
    }
    return List.copyOf(turns.subList(start, turns.size()));
  }

  /** Whether every turn that the one at this index reaches back over is surely among them. */
  static boolean holdsCalls(List<Turn> turns, int index) {
    int start = index - turns.get(index).getReachesBack();
    // A gap in the ids may hide another writer's turn, which `reaches_back` counts too.
    return start >= 0
        && IntStream.range(start, index)
            .allMatch(i -> lastId(turns.get(i)) + 1 == firstId(turns.get(i + 1)));
  }
}
