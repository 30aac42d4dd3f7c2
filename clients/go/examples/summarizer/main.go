// Summarizer is a SummarizerService that keeps the first sentence of each entry. To use a model,
// call it in Summarize.
//
//	go run ./examples/summarizer -listen 127.0.0.1:50052
//	recalld serve --summarizer grpc --summarizer-address 127.0.0.1:50052
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"recalld.dev/client/recalldv1"
)

const (
	name             = "first-sentences"
	defaultMaxTokens = 200
	// Errs on the short side, since recalld discards a summary that costs more than its sources.
	bytesPerToken = 3
)

var firstSentence = regexp.MustCompile(`^.*?(?:[.!?](?:\s|$)|[。！？]|\n|$)`)

type summarizer struct {
	recalldv1.UnimplementedSummarizerServiceServer
}

func (summarizer) Summarize(_ context.Context, request *recalldv1.SummarizeRequest) (*recalldv1.SummarizeResponse, error) {
	if len(request.Entries) == 0 || request.MaxTokens < 0 {
		return nil, status.Error(codes.InvalidArgument, "entries must not be empty, nor max_tokens negative")
	}
	share := int(cmp.Or(request.MaxTokens, defaultMaxTokens)) * bytesPerToken / len(request.Entries)
	var lines []string
	for _, entry := range request.Entries {
		line := strings.TrimSpace(firstSentence.FindString(strings.TrimSpace(entry.Content)))
		// The entries of a condensed summary are summaries, which name their speakers already.
		if request.Kind != recalldv1.SummaryKind_SUMMARY_KIND_CONDENSED {
			line = cmp.Or(entry.Name, entry.Role) + ": " + line
		}
		lines = append(lines, strings.ToValidUTF8(line[:min(len(line), share)], ""))
	}
	return &recalldv1.SummarizeResponse{Summary: strings.Join(lines, "\n"), Summarizer: name}, nil
}

func (summarizer) GetSummarizerInfo(context.Context, *recalldv1.GetSummarizerInfoRequest) (*recalldv1.GetSummarizerInfoResponse, error) {
	return &recalldv1.GetSummarizerInfoResponse{Name: name}, nil
}

func main() {
	address := flag.String("listen", "127.0.0.1:50052", "host:port to serve on")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	recalldv1.RegisterSummarizerServiceServer(server, summarizer{})

	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(interrupted, server.GracefulStop)

	fmt.Println("serving on", listener.Addr())
	if err := server.Serve(listener); err != nil {
		log.Fatal(err)
	}
}
