package recalld

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
)

// NoRetries, as [Config.RetryTimeout], makes every call fail at its first error.
const NoRetries time.Duration = -1

// The server drops a connection that pings more often.
const leastKeepalive = 10 * time.Second

// Config says where a server is and how to talk to it. Its zero value reaches a local server.
type Config struct {
	// Address is host:port, or any gRPC target. Empty: RECALLD_ADDRESS, or 127.0.0.1:50051.
	Address string
	// APIKey is sent as a bearer token, also without TLS. Empty: RECALLD_API_KEY, if set.
	APIKey string
	// OrgID is the org of requests that name none. Empty: the key's, or "default" with auth off.
	OrgID string
	// AppName is the app of sessions that name none. Empty: "default".
	AppName string
	// TLS is nil for no TLS. An empty tls.Config trusts the system's roots. See [LoadTLS].
	TLS *tls.Config
	// Timeout bounds a call with its retries, and an iterator's wait for each page or batch,
	// unless the context has a deadline. 0: 60 seconds.
	Timeout time.Duration
	// RetryTimeout is how long to keep retrying after a call first fails. 0: 30 seconds.
	RetryTimeout time.Duration
	// MaxMessageBytes is the largest message to send or receive. 0: 64 MiB.
	MaxMessageBytes int
	// Keepalive is the time between pings while a call is open; at least 10 seconds. 0: 30.
	Keepalive time.Duration
	// DialOptions are applied after the client's own. Add interceptors with
	// grpc.WithChainUnaryInterceptor: grpc.WithUnaryInterceptor would replace the one that retries.
	DialOptions []grpc.DialOption
}

func (c Config) resolved() (Config, error) {
	c.Address = cmp.Or(c.Address, os.Getenv("RECALLD_ADDRESS"), "127.0.0.1:50051")
	c.APIKey = strings.TrimSpace(cmp.Or(c.APIKey, os.Getenv("RECALLD_API_KEY")))
	c.Timeout = cmp.Or(c.Timeout, 60*time.Second)
	c.RetryTimeout = cmp.Or(c.RetryTimeout, 30*time.Second)
	c.MaxMessageBytes = cmp.Or(c.MaxMessageBytes, 64<<20)
	c.Keepalive = cmp.Or(c.Keepalive, 30*time.Second)
	switch {
	case strings.HasPrefix(c.Address, "http://"), strings.HasPrefix(c.Address, "https://"):
		return c, invalid("Address", fmt.Sprintf("must be host:port, not %q", c.Address))
	case strings.ContainsFunc(c.APIKey, func(r rune) bool { return r < ' ' || r > '~' }):
		return c, invalid("APIKey", "must be printable ASCII")
	case c.Timeout < 0:
		return c, invalid("Timeout", fmt.Sprintf("must be positive, not %v", c.Timeout))
	case c.MaxMessageBytes < 0:
		return c, invalid("MaxMessageBytes", fmt.Sprintf("must be positive, not %d", c.MaxMessageBytes))
	case c.Keepalive < leastKeepalive:
		return c, invalid("Keepalive", fmt.Sprintf("must be at least %v, not %v", leastKeepalive, c.Keepalive))
	}
	return c, nil
}

// LoadTLS reads PEM files. An empty caFile trusts the system's roots. certFile and keyFile are
// this client's certificate for mutual TLS, or both empty.
func LoadTLS(caFile, certFile, keyFile string) (*tls.Config, error) {
	if (certFile == "") != (keyFile == "") {
		return nil, invalid("TLS", "needs both a certificate and its key, or neither")
	}
	config := &tls.Config{}
	if caFile != "" {
		roots, err := os.ReadFile(caFile)
		if err != nil {
			return nil, invalid("caFile", "can't be read: "+withoutPath(err))
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, invalid("caFile", "must hold a certificate in PEM format")
		}
	}
	if certFile != "" {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, invalid("TLS", "can't load the certificate and its key: "+withoutPath(err))
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// TLSFromEnv reads the variables of the recalld command: RECALLD_TLS, RECALLD_TLS_CA,
// RECALLD_TLS_SERVER_NAME, RECALLD_CLIENT_CERT and RECALLD_CLIENT_KEY. It is nil if none is set.
func TLSFromEnv() (*tls.Config, error) {
	ca, name := os.Getenv("RECALLD_TLS_CA"), os.Getenv("RECALLD_TLS_SERVER_NAME")
	cert, key := os.Getenv("RECALLD_CLIENT_CERT"), os.Getenv("RECALLD_CLIENT_KEY")
	flag := cmp.Or(os.Getenv("RECALLD_TLS"), "false")
	wanted, err := strconv.ParseBool(flag)
	if err != nil {
		return nil, invalid("RECALLD_TLS", fmt.Sprintf("must be true or false, not %q", flag))
	}
	if !wanted && cmp.Or(ca, name, cert, key) == "" {
		return nil, nil
	}
	config, err := LoadTLS(ca, cert, key)
	if err != nil {
		return nil, err
	}
	config.ServerName = name
	return config, nil
}

// withoutPath drops the path, which may be a private key given as text by mistake.
func withoutPath(err error) string {
	if failure, ok := err.(*os.PathError); ok {
		return failure.Err.Error()
	}
	return err.Error()
}
