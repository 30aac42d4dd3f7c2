package recalld

import (
	"context"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"

	"recalld.dev/client/recalldv1"
)

const (
	firstBackoff    = 25 * time.Millisecond
	longestBackoff  = time.Second
	shortestAttempt = 50 * time.Millisecond
)

// attempts holds the time that one call has left, and the pauses between its attempts.
type attempts struct {
	client     *Client
	deadline   time.Time // Zero for none.
	retryUntil time.Time
	backoff    time.Duration
}

// newAttempts takes the context's deadline, or else the timeout unless that is 0.
func (c *Client) newAttempts(ctx context.Context, timeout time.Duration) *attempts {
	deadline, bounded := ctx.Deadline()
	if !bounded && timeout > 0 {
		deadline = time.Now().Add(timeout)
	}
	return &attempts{client: c, deadline: deadline, backoff: firstBackoff}
}

// pauseAfter waits until the next attempt is due, or returns the error if there is to be none.
func (a *attempts) pauseAfter(ctx context.Context, err error) error {
	failure := a.client.typedError(err)
	if !transient(failure) || a.client.conn.GetState() == connectivity.Shutdown {
		return failure
	}
	if a.retryUntil.IsZero() {
		a.retryUntil = time.Now().Add(a.client.config.RetryTimeout)
		if last := a.deadline.Add(-shortestAttempt); !a.deadline.IsZero() && last.Before(a.retryUntil) {
			a.retryUntil = last
		}
	}
	pause := failure.RetryAfter + a.backoff/2 + rand.N(a.backoff/2)
	if pause >= time.Until(a.retryUntil) {
		return failure
	}
	a.backoff = min(2*a.backoff, longestBackoff)
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return a.client.typedError(ctx.Err())
	}
}

func transient(failure *Error) bool {
	unexplained := failure.Reason == recalldv1.ErrorReason_ERROR_REASON_UNSPECIFIED
	switch failure.Code {
	case codes.ResourceExhausted:
		return failure.RetryAfter > 0 || failure.Reason == recalldv1.ErrorReason_ERROR_REASON_RATE_LIMITED
	case codes.Canceled: // A stopping server or a proxy reset the stream.
		return unexplained
	case codes.Internal:
		return unexplained && cutOff(failure.Message)
	}
	return failure.Code == codes.Unavailable
}

// cutOff knows what gRPC says when a proxy resets a stream, or ends it between or within messages.
func cutOff(message string) bool {
	return strings.Contains(message, "RST_STREAM") ||
		strings.Contains(message, "without sending trailers") ||
		message == io.ErrUnexpectedEOF.Error()
}
