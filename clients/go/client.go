// Package recalld is the client of recalld, a memory service for AI agents.
//
// Requests and replies are the messages of package [recalldv1]. A failed call returns an [*Error].
// Calls are retried while the server is unavailable, and a retried write is stored once.
package recalld

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/protobuf/proto"

	"recalld.dev/client/recalldv1"
)

// Client is a connection to recalld. Make one, share it between goroutines, and close it.
//
// It has a method for every RPC. Those that stream or page return iterators. For single batches
// or pages, call the embedded stubs, whose streams are not retried.
type Client struct {
	recalldv1.MemoryStoreServiceClient
	recalldv1.PersistentMemoryServiceClient
	recalldv1.ContextServiceClient
	recalldv1.SummarizerServiceClient
	recalldv1.AdminServiceClient

	config Config
	conn   *grpc.ClientConn
}

// New sets up a client. It connects on its first call.
func New(config Config) (*Client, error) {
	config, err := config.resolved()
	if err != nil {
		return nil, err
	}
	c := &Client{config: config}
	c.conn, err = grpc.NewClient(config.Address, c.dialOptions()...)
	if err != nil {
		return nil, invalid("Config", "can't be used: "+err.Error())
	}
	c.MemoryStoreServiceClient = recalldv1.NewMemoryStoreServiceClient(c.conn)
	c.PersistentMemoryServiceClient = recalldv1.NewPersistentMemoryServiceClient(c.conn)
	c.ContextServiceClient = recalldv1.NewContextServiceClient(c.conn)
	c.SummarizerServiceClient = recalldv1.NewSummarizerServiceClient(c.conn)
	c.AdminServiceClient = recalldv1.NewAdminServiceClient(c.conn)
	return c, nil
}

// Close closes the connection, and cancels the calls in flight.
func (c *Client) Close() error {
	return c.conn.Close()
}

func (c *Client) dialOptions() []grpc.DialOption {
	transport := insecure.NewCredentials()
	if c.config.TLS != nil {
		transport = credentials.NewTLS(c.config.TLS)
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithUserAgent("recalld-go"),
		grpc.WithUnaryInterceptor(c.invoke),
		grpc.WithDefaultCallOptions(
			grpc.MaxCallRecvMsgSize(c.config.MaxMessageBytes),
			grpc.MaxCallSendMsgSize(c.config.MaxMessageBytes),
		),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{
			Time:    c.config.Keepalive,
			Timeout: 10 * time.Second,
		}),
		// gRPC's own pauses grow to two minutes, far beyond the time that a call is retried.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{
				BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second,
			},
			MinConnectTimeout: 5 * time.Second,
		}),
		grpc.WithDisableRetry(),
	}
	if c.config.APIKey != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer(c.config.APIKey)))
	}
	return append(options, c.config.DialOptions...)
}

// invoke runs every unary call.
func (c *Client) invoke(
	ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoker grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.config.Timeout)
		defer cancel()
	}
	request = completed(c.config, request.(proto.Message))
	tries := c.newAttempts(ctx, 0)
	for {
		err := invoker(ctx, method, request, reply, conn, options...)
		if err == nil {
			return nil
		}
		if err := tries.pauseAfter(ctx, err); err != nil {
			return err
		}
	}
}

type bearer string

func (key bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(key)}, nil
}

// RequireTransportSecurity is false because a mesh or a sidecar may provide the encryption.
func (bearer) RequireTransportSecurity() bool { return false }
