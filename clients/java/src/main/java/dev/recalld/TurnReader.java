package dev.recalld;

import dev.recalld.v1.HydrateRequest;
import dev.recalld.v1.HydrateResponse;
import dev.recalld.v1.PersistentMemoryServiceGrpc;
import dev.recalld.v1.Turn;
import io.grpc.MethodDescriptor;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;

/** Whole turns. The last of a batch is held back, since the next batch may continue it. */
final class TurnReader implements Reader<HydrateRequest, HydrateResponse, Turn> {
  private final HydrateRequest.Builder request;
  private OptionalLong epoch;
  private List<Turn> held = List.of();

  /** With an epoch, reading fails unless the session is still at it. */
  TurnReader(HydrateRequest request, OptionalLong epoch) {
    this.request = request.toBuilder();
    this.epoch = epoch;
  }

  OptionalLong epoch() {
    return epoch;
  }

  @Override
  public MethodDescriptor<HydrateRequest, HydrateResponse> method() {
    return PersistentMemoryServiceGrpc.getHydrateMethod();
  }

  @Override
  public long position() {
    return request.getAfterId();
  }

  @Override
  public HydrateRequest nextRequest() {
    return request.build();
  }

  @Override
  public List<Turn> feed(HydrateResponse reply) {
    if (epoch.orElse(reply.getEpoch()) != reply.getEpoch()) {
      throw RecalldException.changed("the session was popped, cleared or redacted");
    }
    epoch = OptionalLong.of(reply.getEpoch());
    List<Turn> turns = new ArrayList<>(held);
    for (Turn turn : reply.getTurnsList()) {
      if (turn.getMessagesCount() > 0) {
        // The window's start is settled. Counting back from a newer end could leave a gap.
        request.clearMaxTurns().setAfterId(Turns.lastId(turn));
      }
      Turns.append(turns, turn);
    }
    held = turns.isEmpty() ? List.of() : List.of(turns.remove(turns.size() - 1));
    return turns;
  }

  @Override
  public List<Turn> finish() {
    return held;
  }
}
