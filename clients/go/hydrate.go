package recalld

import (
	"context"
	"iter"
	"slices"

	"google.golang.org/grpc"

	"recalld.dev/client/recalldv1"
)

// Turn is a whole turn, with the epoch of its session at the time that it was read.
type Turn struct {
	*recalldv1.Turn
	// Epoch changes with a pop, a clear or a redaction.
	Epoch int64
	// Warnings, in a turn that PersistentMemory has just pushed, say what was stored but not understood.
	Warnings []string
}

func (t Turn) firstID() int64 { return t.Messages[0].Id }
func (t Turn) lastID() int64  { return t.Messages[len(t.Messages)-1].Id }

// joined is a new turn: this one, with the messages that continue it.
func (t Turn) joined(rest Turn) Turn {
	whole := shallowCopy(t.ProtoReflect()).Interface().(*recalldv1.Turn)
	whole.Messages = slices.Concat(t.Messages, rest.Messages)
	whole.ReachesBack = max(t.ReachesBack, rest.ReachesBack)
	return Turn{Turn: whole, Epoch: t.Epoch}
}

// Hydrate iterates over whole turns, oldest first, compacted ones included. A broken stream resumes
// where it was. After a pop, a clear or a redaction meanwhile, it fails with codes.Aborted.
func (c *Client) Hydrate(ctx context.Context, request *recalldv1.HydrateRequest) iter.Seq2[Turn, error] {
	return c.hydrateAt(ctx, request, nil)
}

// hydrateAt fails unless the session is at the epoch, if one is given.
func (c *Client) hydrateAt(ctx context.Context, request *recalldv1.HydrateRequest, epoch *int64) iter.Seq2[Turn, error] {
	return read(ctx, c, c.config.Timeout, func() reader[recalldv1.HydrateResponse, Turn] {
		return &turnReader{stub: c.PersistentMemoryServiceClient, request: completed(c.config, request), epoch: epoch}
	})
}

// turnReader holds back the last turn of a batch, since the next batch may continue it.
type turnReader struct {
	stub    recalldv1.PersistentMemoryServiceClient
	request *recalldv1.HydrateRequest
	epoch   *int64
	held    []Turn
}

func (r *turnReader) open(ctx context.Context) (grpc.ServerStreamingClient[recalldv1.HydrateResponse], error) {
	if len(r.held) > 0 {
		// The window's start is settled. Counting back from a newer end could leave a gap.
		r.request.MaxTurns, r.request.AfterId = nil, r.held[0].lastID()
	}
	return r.stub.Hydrate(ctx, r.request)
}

func (r *turnReader) feed(batch *recalldv1.HydrateResponse) ([]Turn, bool, error) {
	if r.epoch != nil && *r.epoch != batch.Epoch {
		return nil, false, changed("the session was popped, cleared or redacted")
	}
	r.epoch = &batch.Epoch
	if len(batch.Turns) == 0 {
		return nil, false, nil
	}
	turns := r.held
	for _, sent := range batch.Turns {
		turns = appendTurn(turns, Turn{Turn: sent, Epoch: batch.Epoch})
	}
	last := len(turns) - 1
	r.held = []Turn{turns[last]}
	return turns[:last], true, nil
}

func (r *turnReader) finish() ([]Turn, error) {
	return r.held, nil
}

// appendTurn adds a turn, or joins it to the last one if it continues that.
func appendTurn(turns []Turn, turn Turn) []Turn {
	if last := len(turns) - 1; turn.Continued && last >= 0 && turns[last].Id == turn.Id {
		turns[last] = turns[last].joined(turn)
		return turns
	}
	return append(turns, turn)
}
