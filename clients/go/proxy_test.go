package recalld_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	recalld "recalld.dev/client"
	pb "recalld.dev/client/recalldv1"
)

const emptyReply = "\x00\x00\x00\x00\x00"

// ending is how a proxy ends a call.
type ending struct {
	body     string
	trailers map[string]string
}

// forgetThrough calls a proxy that ends the first attempt as told, and gives each attempt's request.
// It speaks plain HTTP/2, because a gRPC server always sends a status.
func forgetThrough(t *testing.T, first ending) ([]string, error) {
	var lock sync.Mutex
	var requests []string
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lock.Lock()
		defer lock.Unlock()
		requests = append(requests, string(must(io.ReadAll(r.Body))))
		end := first
		if len(requests) > 1 {
			end = ending{emptyReply, map[string]string{"Grpc-Status": "0"}}
		}
		w.Header().Set("Content-Type", "application/grpc")
		w.(http.Flusher).Flush()
		io.WriteString(w, end.body)
		for name, value := range end.trailers {
			w.Header().Set(http.TrailerPrefix+name, value)
		}
	}))
	proxy.Config.Protocols = new(http.Protocols)
	proxy.Config.Protocols.SetUnencryptedHTTP2(true)
	proxy.Start()
	t.Cleanup(proxy.Close)

	client := open(t, recalld.Config{Address: proxy.Listener.Addr().String()})
	_, err := client.Forget(t.Context(), &pb.ForgetRequest{Id: "m1"})
	lock.Lock()
	defer lock.Unlock()
	return requests, err
}

func TestACallThatAProxyEndsWithoutAStatusIsRetried(t *testing.T) {
	for name, body := range map[string]string{
		"before the reply": "",
		"in its header":    "\x00\x00",
		"within the reply": "\x00\x00\x00\x00\x02\x08",
		"after the reply":  emptyReply,
	} {
		t.Run(name, func(t *testing.T) {
			requests, err := forgetThrough(t, ending{body: body})
			equal(t, err, nil)
			equal(t, len(requests), 2)
			equal(t, requests[1], requests[0])
		})
	}
}

func TestAnotherInternalErrorIsNotRetried(t *testing.T) {
	requests, err := forgetThrough(t, ending{trailers: map[string]string{"Grpc-Status": "13", "Grpc-Message": "a bug"}})
	equal(t, status.Code(err), codes.Internal)
	equal(t, len(requests), 1)
}
