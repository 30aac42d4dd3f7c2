// Quickstart remembers a preference, stores a turn and assembles a context for a model call.
package main

import (
	"context"
	"fmt"
	"log"

	recalld "recalld.dev/client"
	"recalld.dev/client/recalldv1"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	tls, err := recalld.TLSFromEnv()
	if err != nil {
		return err
	}
	client, err := recalld.New(recalld.Config{TLS: tls})
	if err != nil {
		return err
	}
	defer client.Close()

	scope := &recalldv1.Scope{UserId: "u1"}
	memory := &recalldv1.Memory{Content: "Prefers aisle seats", Kind: recalldv1.MemoryKind_MEMORY_KIND_PREFERENCE}
	if _, err := client.Remember(ctx, &recalldv1.RememberRequest{Scope: scope, Memory: memory}); err != nil {
		return err
	}
	for hit, err := range client.Recall(ctx, &recalldv1.RecallRequest{Scope: scope, Query: "where to sit"}) {
		if err != nil {
			return err
		}
		fmt.Println("Recalled:", hit.Memory.Content)
	}

	session := &recalldv1.Session{UserId: "u1", SessionId: "s1"}
	chat, err := recalld.NewPersistentMemory(client, session, recalld.WithMaxTurns(20))
	if err != nil {
		return err
	}
	if err := chat.Hydrate(ctx); err != nil {
		return err
	}
	_, err = chat.PushTurn(ctx,
		&recalldv1.Entry{Role: "user", Content: "I fly to Oslo on Monday."},
		&recalldv1.Entry{Role: "assistant", Content: "Shall I book a seat?"},
	)
	if err != nil {
		return err
	}
	fmt.Println("Turns:", chat.Len())

	assembled, err := client.AssembleContext(ctx, &recalldv1.AssembleContextRequest{
		Session: session, Query: "Book me a seat", MaxTokens: 2000,
	})
	if err != nil {
		return err
	}
	fmt.Println(assembled.Text)
	return nil
}
