package recalld

import (
	"bytes"
	"context"
	"crypto/sha256"
	"hash"
	"io"
	"iter"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
)

type streamRPC[Request, Batch any] = func(
	context.Context, Request, ...grpc.CallOption,
) (grpc.ServerStreamingClient[Batch], error)

// A reader turns a stream's batches into items, and can carry on after the stream breaks.
type reader[Batch, Item any] interface {
	// open asks for all that hasn't arrived yet.
	open(context.Context) (grpc.ServerStreamingClient[Batch], error)
	// feed gives the items that a batch completes, and whether it brought anything new.
	feed(*Batch) (items []Item, progressed bool, err error)
	// finish gives the last items of a stream that ended well.
	finish() ([]Item, error)
}

// read iterates over a stream. The timeout bounds each wait for something new, and leaves out the
// time that the caller spends on items. 0 is no bound.
func read[Batch, Item any](
	ctx context.Context, c *Client, timeout time.Duration, newReader func() reader[Batch, Item],
) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		source, tries := newReader(), c.newAttempts(ctx, timeout)
		deliver := func(items []Item) bool {
			for _, item := range items {
				if !yield(item, nil) {
					return false
				}
			}
			tries = c.newAttempts(ctx, timeout)
			return true
		}
		attempt := func() error {
			rpc, cancel := context.WithCancel(ctx)
			defer cancel()
			stream, err := before(tries.deadline, cancel, func() (grpc.ServerStreamingClient[Batch], error) {
				return source.open(rpc)
			})
			if err != nil {
				return err
			}
			for {
				batch, err := before(tries.deadline, cancel, stream.Recv)
				if err == io.EOF {
					items, err := source.finish()
					deliver(items)
					return err
				}
				if err != nil {
					return err
				}
				items, progressed, err := source.feed(batch)
				if err != nil || progressed && !deliver(items) {
					return err
				}
			}
		}
		for err := attempt(); err != nil; err = attempt() {
			if err := tries.pauseAfter(ctx, err); err != nil {
				yield(*new(Item), err)
				return
			}
		}
	}
}

// before runs wait, and cancels it at the deadline if there is one.
func before[T any](deadline time.Time, cancel func(), wait func() (T, error)) (T, error) {
	if deadline.IsZero() {
		return wait()
	}
	timer := time.AfterFunc(time.Until(deadline), cancel)
	result, err := wait()
	if !timer.Stop() {
		err = &Error{Code: codes.DeadlineExceeded, Message: "the server didn't answer in time"}
	}
	return result, err
}

// replay reads a stream that has no cursor. After a break it is asked for again, and must repeat
// what was already given.
type replay[Request proto.Message, Batch, Item any] struct {
	rpc      streamRPC[Request, Batch]
	request  Request
	items    func(*Batch) []Item
	identity func(Item) []byte

	given, repeated hash.Hash
	count, toSkip   int
}

func (r replay[Request, Batch, Item]) all(
	ctx context.Context, c *Client, timeout time.Duration,
) iter.Seq2[Item, error] {
	r.request = completed(c.config, r.request)
	return read(ctx, c, timeout, func() reader[Batch, Item] {
		fresh := r
		fresh.given = sha256.New()
		return &fresh
	})
}

func (r *replay[Request, Batch, Item]) open(ctx context.Context) (grpc.ServerStreamingClient[Batch], error) {
	r.repeated, r.toSkip = sha256.New(), r.count
	return r.rpc(ctx, r.request)
}

func (r *replay[Request, Batch, Item]) feed(batch *Batch) ([]Item, bool, error) {
	items := r.items(batch)
	skipped := min(r.toSkip, len(items))
	for _, item := range items[:skipped] {
		r.repeated.Write(r.identity(item))
	}
	r.toSkip -= skipped
	if skipped > 0 && r.toSkip == 0 && !bytes.Equal(r.repeated.Sum(nil), r.given.Sum(nil)) {
		return nil, false, changed("the stream broke off, and the data has changed since")
	}
	items = items[skipped:]
	for _, item := range items {
		r.given.Write(r.identity(item))
	}
	r.count += len(items)
	return items, len(items) > 0, nil
}

func (r *replay[Request, Batch, Item]) finish() ([]Item, error) {
	if r.toSkip > 0 {
		return nil, changed("the stream broke off, and data has been removed since")
	}
	return nil, nil
}

// merged reads a whole stream into one message, from the start again if it breaks.
func merged[Request proto.Message, Batch any](
	ctx context.Context, c *Client, rpc streamRPC[Request, Batch], request Request,
) (*Batch, error) {
	wholes, err := Collect(read(ctx, c, c.config.Timeout, func() reader[Batch, *Batch] {
		return &merger[Request, Batch]{rpc: rpc, request: completed(c.config, request)}
	}))
	if err != nil {
		return nil, err
	}
	return wholes[0], nil
}

type merger[Request, Batch any] struct {
	rpc     streamRPC[Request, Batch]
	request Request
	whole   *Batch
}

func (m *merger[Request, Batch]) open(ctx context.Context) (grpc.ServerStreamingClient[Batch], error) {
	m.whole = new(Batch)
	return m.rpc(ctx, m.request)
}

func (m *merger[Request, Batch]) feed(batch *Batch) ([]*Batch, bool, error) {
	proto.Merge(any(m.whole).(proto.Message), any(batch).(proto.Message))
	return nil, false, nil
}

func (m *merger[Request, Batch]) finish() ([]*Batch, error) {
	return []*Batch{m.whole}, nil
}

// Collect reads an iterator to its end, or to its error.
func Collect[Item any](items iter.Seq2[Item, error]) ([]Item, error) {
	var all []Item
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}
