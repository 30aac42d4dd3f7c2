package recalld

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"recalld.dev/client/recalldv1"
)

// Error is what a failed call returns. It works with status.Code, and errors.Is matches it with
// context.Canceled or context.DeadlineExceeded when that is its code.
type Error struct {
	// Code is the gRPC status code.
	Code codes.Code
	// Reason is unspecified when the failure came from the network or a proxy.
	Reason recalldv1.ErrorReason
	// Message says what went wrong, for people.
	Message string
	// Details may hold "field", "limit" and "value".
	Details map[string]string
	// RetryAfter is how long the server asked the caller to wait, if it did.
	RetryAfter time.Duration
}

func (e *Error) Error() string {
	if e.Reason == recalldv1.ErrorReason_ERROR_REASON_UNSPECIFIED {
		return fmt.Sprintf("recalld: %s (%v)", e.Message, e.Code)
	}
	return fmt.Sprintf("recalld: %s (%v)", e.Message, e.Reason)
}

// GRPCStatus gives the code and the message.
func (e *Error) GRPCStatus() *status.Status {
	return status.New(e.Code, e.Message)
}

// Is matches the errors of package context.
func (e *Error) Is(target error) bool {
	return target == context.Canceled && e.Code == codes.Canceled ||
		target == context.DeadlineExceeded && e.Code == codes.DeadlineExceeded
}

// Reason is the reason of the [*Error] in err's chain, or unspecified if there is none.
func Reason(err error) recalldv1.ErrorReason {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Reason
	}
	return recalldv1.ErrorReason_ERROR_REASON_UNSPECIFIED
}

func (c *Client) typedError(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	reported, ok := status.FromError(err)
	if !ok {
		reported = status.FromContextError(err)
	}
	failure := &Error{Code: reported.Code(), Message: reported.Message()}
	for _, detail := range reported.Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			failure.Reason = recalldv1.ErrorReason(recalldv1.ErrorReason_value[detail.Reason])
			failure.Details = detail.Metadata
		case *errdetails.RetryInfo:
			failure.RetryAfter = detail.RetryDelay.AsDuration()
		}
	}
	switch {
	case failure.Reason != recalldv1.ErrorReason_ERROR_REASON_UNSPECIFIED:
	case failure.Code == codes.Unavailable:
		failure.Message = fmt.Sprintf("can't reach the server at %s: %s", c.config.Address, failure.Message)
	case failure.Code == codes.Internal && strings.Contains(failure.Message, "error while marshaling"):
		// gRPC reports the caller's invalid UTF-8 as a fault of its own.
		return invalid("request", "can't be encoded: "+failure.Message)
	}
	return failure
}

func invalid(field, problem string) *Error {
	return &Error{
		Code:    codes.InvalidArgument,
		Reason:  recalldv1.ErrorReason_ERROR_REASON_INVALID_FIELD,
		Message: field + " " + problem,
		Details: map[string]string{"field": field},
	}
}

func changed(what string) *Error {
	return &Error{
		Code:    codes.Aborted,
		Reason:  recalldv1.ErrorReason_ERROR_REASON_CHANGED_DURING_READ,
		Message: what + ": read it again",
	}
}
