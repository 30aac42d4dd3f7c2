package recalld_test

import (
	"context"
	"errors"
	"math"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	recalld "recalld.dev/client"
	pb "recalld.dev/client/recalldv1"
)

// scripted fails in ways that a real server can't be made to on demand.
type scripted struct {
	pb.UnimplementedMemoryStoreServiceServer
	sync.Mutex
	failures []error    // For each Forget in turn.
	recalls  [][]string // The ids for each Recall in turn. All but the last break off.
	forgets  []*pb.ForgetRequest
}

func (s *scripted) Forget(_ context.Context, request *pb.ForgetRequest) (*pb.ForgetResponse, error) {
	s.Lock()
	defer s.Unlock()
	s.forgets = append(s.forgets, request)
	if len(s.forgets) <= len(s.failures) {
		return nil, s.failures[len(s.forgets)-1]
	}
	return &pb.ForgetResponse{}, nil
}

func (s *scripted) Recall(_ *pb.RecallRequest, stream grpc.ServerStreamingServer[pb.RecallResponse]) error {
	s.Lock()
	defer s.Unlock()
	if len(s.recalls) == 0 {
		<-stream.Context().Done()
		return nil
	}
	for _, id := range s.recalls[0] {
		if err := stream.Send(&pb.RecallResponse{Hits: []*pb.MemoryHit{{Memory: &pb.Memory{Id: id}}}}); err != nil {
			return err
		}
	}
	if s.recalls = s.recalls[1:]; len(s.recalls) > 0 {
		return status.Error(codes.Unavailable, "broke off")
	}
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, config recalld.Config) *recalld.Client {
	client := must(recalld.New(config))
	t.Cleanup(func() { client.Close() })
	return client
}

func serve(t *testing.T, script *scripted, config recalld.Config) *recalld.Client {
	listener, server := must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
	pb.RegisterMemoryStoreServiceServer(server, script)
	go server.Serve(listener)
	t.Cleanup(server.Stop)
	config.Address = listener.Addr().String()
	return open(t, config)
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func rateLimited(delay time.Duration) error {
	advice := &errdetails.RetryInfo{RetryDelay: durationpb.New(delay)}
	return must(status.New(codes.ResourceExhausted, "slow down").WithDetails(advice)).Err()
}

func TestAttemptsShareARequestIDAndCallsDoNot(t *testing.T) {
	script := &scripted{failures: []error{status.Error(codes.Unavailable, "down"), rateLimited(300 * time.Millisecond)}}
	client := serve(t, script, recalld.Config{OrgID: "acme"})
	request, start := &pb.ForgetRequest{Scope: &pb.Scope{UserId: "u1"}}, time.Now()
	must(client.Forget(t.Context(), request))
	equal(t, time.Since(start) >= 300*time.Millisecond, true)
	must(client.Forget(t.Context(), request))

	equal(t, len(script.forgets), 4)
	equal(t, script.forgets[0].RequestId, script.forgets[2].RequestId)
	equal(t, script.forgets[0].RequestId == script.forgets[3].RequestId, false)
	equal(t, script.forgets[0].Scope.OrgId, "acme")
	equal(t, request.RequestId+request.Scope.OrgId, "")
}

func TestWhatIsNotRetried(t *testing.T) {
	for name, each := range map[string]struct {
		failure      error
		retryTimeout time.Duration
	}{
		"a cap":             {status.Error(codes.ResourceExhausted, "full"), 0},
		"an erasure":        {status.Error(codes.Aborted, "erased"), 0},
		"a wait too long":   {rateLimited(time.Hour), 0},
		"with retrying off": {status.Error(codes.Unavailable, "down"), recalld.NoRetries},
	} {
		t.Run(name, func(t *testing.T) {
			client := serve(t, &scripted{failures: []error{each.failure}}, recalld.Config{RetryTimeout: each.retryTimeout})
			_, err := client.Forget(t.Context(), nil)
			equal(t, status.Code(err), status.Code(each.failure))
		})
	}
}

func TestABrokenStreamGivesNothingTwice(t *testing.T) {
	for again, want := range map[string]codes.Code{"a b c": codes.OK, "b a c": codes.Aborted, "a": codes.Aborted} {
		client := serve(t, &scripted{recalls: [][]string{{"a", "b"}, strings.Fields(again)}}, recalld.Config{})
		ids, code := "", codes.OK
		for hit, err := range client.Recall(t.Context(), nil) {
			ids, code = ids+hit.GetMemory().GetId(), status.Code(err)
		}
		equal(t, code, want)
		equal(t, ids, map[codes.Code]string{codes.OK: "abc", codes.Aborted: "ab"}[want])
	}
	client := serve(t, &scripted{recalls: [][]string{{"a", "b"}, {"c", "d", "e"}}}, recalld.Config{})
	equal(t, len(must(client.RecallAll(t.Context(), nil)).Hits), 3)
}

func TestAWaitEndsByTimeoutCancelOrClose(t *testing.T) {
	_, err := serve(t, &scripted{}, recalld.Config{Timeout: 100 * time.Millisecond}).RecallAll(t.Context(), nil)
	equal(t, errors.Is(err, context.DeadlineExceeded), true)

	client := serve(t, &scripted{}, recalld.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	_, err = client.RecallAll(ctx, nil)
	equal(t, errors.Is(err, context.Canceled), true)

	client.Close()
	_, err = client.Forget(t.Context(), nil)
	equal(t, status.Code(err), codes.Canceled)
}

func TestBadInputIsInvalidArgument(t *testing.T) {
	client := serve(t, &scripted{}, recalld.Config{})
	failure := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"a URL":            failure(recalld.New(recalld.Config{Address: "http://127.0.0.1:1"})),
		"quick pings":      failure(recalld.New(recalld.Config{Keepalive: time.Second})),
		"a key's newline":  failure(recalld.New(recalld.Config{APIKey: "a\nb"})),
		"half a pair":      failure(recalld.LoadTLS("", "client.pem", "")),
		"no PEM":           failure(recalld.LoadTLS("go.mod", "", "")),
		"a rounded number": failure(recalld.NewMetadata(map[string]any{"ids": []any{int64(math.MaxInt64)}})),
		"invalid UTF-8":    failure(client.Forget(t.Context(), &pb.ForgetRequest{Id: "\xff"})),
		"no session":       failure(recalld.NewPersistentMemory(client, nil)),
		"negative window":  failure(recalld.NewPersistentMemory(client, &pb.Session{SessionId: "s"}, recalld.WithMaxTurns(-1))),
	} {
		if status.Code(err) != codes.InvalidArgument || recalld.Reason(err) != pb.ErrorReason_ERROR_REASON_INVALID_FIELD {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
