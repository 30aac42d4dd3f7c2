//go:build live

// These need the servers that clients/conformance starts.

package recalld_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	recalld "recalld.dev/client"
	pb "recalld.dev/client/recalldv1"
)

var session = &pb.Session{UserId: "u1", SessionId: "s1"}

func newOrg(t *testing.T) *recalld.Client {
	return open(t, recalld.Config{OrgID: rand.Text()})
}

func user(content string) *pb.Entry {
	return &pb.Entry{Role: "user", Content: content}
}

func contents(memory *recalld.PersistentMemory) (text string) {
	for _, message := range memory.Messages() {
		text += message.Content
	}
	return text
}

func TestExportThroughACutThenImport(t *testing.T) {
	source := open(t, recalld.Config{OrgID: rand.Text(), Address: os.Getenv("CUT_ONCE_ADDRESS")})
	for i := range 6 {
		memory := &pb.Memory{Content: fmt.Sprint("Memory ", i), PayloadJson: `"` + strings.Repeat("x", 900_000) + `"`}
		must(source.Remember(t.Context(), &pb.RememberRequest{Memory: memory}))
	}
	target := newOrg(t)
	imported := must(target.Import(t.Context(), source.Export(t.Context(), &pb.ExportRequest{WholeOrg: true})))
	equal(t, imported.Imported.Memories, 6)
	equal(t, imported.Skipped.GetMemories(), 0)
	equal(t, must(target.CountActive(t.Context(), nil)).Count, 6)

	_, err := target.Import(t.Context(), source.Export(t.Context(), nil))
	equal(t, status.Code(err), codes.InvalidArgument)
}

func TestPersistentMemoryBesideAnotherWriter(t *testing.T) {
	ctx, client := t.Context(), newOrg(t)
	mine, other := must(recalld.NewPersistentMemory(client, session)), must(recalld.NewPersistentMemory(client, session))
	must(mine.PushTurnWithID(ctx, "first", user("a")))
	equal(t, mine.Hydrate(ctx), nil)
	must(other.PushTurn(ctx, user("b")))
	must(mine.PushTurn(ctx, user("c")))
	must(mine.PushTurnWithID(ctx, "first", user("a")))
	_, err := mine.PushTurn(ctx)
	equal(t, status.Code(err), codes.InvalidArgument)
	equal(t, mine.Hydrate(ctx), nil)
	equal(t, contents(mine), "ac")
	equal(t, mine.Refresh(ctx), nil)
	equal(t, contents(mine), "abc")
	equal(t, mine.Turns()[1].InvocationId, other.InvocationID())

	equal(t, other.ClearStore(ctx), nil)
	must(other.PushTurn(ctx, user("d")))
	equal(t, mine.Refresh(ctx), nil)
	equal(t, contents(mine), "d")
}

func TestAWindowFetchesACallThatItNeverHeld(t *testing.T) {
	ctx, client := t.Context(), newOrg(t)
	call := &pb.Entry{PayloadJson: `{"type":"function_call","call_id":"c1","name":"f","arguments":"{}"}`}
	must(client.Ingest(ctx, &pb.IngestRequest{Session: session, Messages: []*pb.Entry{user("a"), call, user("b")}}))
	window := must(recalld.NewPersistentMemory(client, session, recalld.WithMaxTurns(1)))
	must(window.PushTurn(ctx, user("c"), &pb.Entry{PayloadJson: `{"type":"function_call_output","call_id":"c1","output":"1"}`}))
	equal(t, window.Len(), 3)
}

func TestGoroutinesShareAPersistentMemory(t *testing.T) {
	ctx, client := t.Context(), newOrg(t)
	shared := must(recalld.NewPersistentMemory(client, session))
	var pushes sync.WaitGroup
	for i := range 8 {
		pushes.Go(func() { must(shared.PushTurn(ctx, user(fmt.Sprint(i)))) })
	}
	pushes.Wait()
	cached := contents(shared)
	equal(t, shared.Refresh(ctx), nil)
	equal(t, shared.Len(), 8)
	equal(t, contents(shared), cached)
}
