package dev.recalld;

import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import java.io.IOException;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** The settings of a {@link RecalldClient}, and the one place that builds a channel. */
public final class ClientBuilder {
  /** The server drops a connection that pings more often. */
  private static final Duration LEAST_KEEPALIVE = Duration.ofSeconds(10);

  private static final int PING_TIMEOUT_SECONDS = 10;

  private String address = variable("RECALLD_ADDRESS", "127.0.0.1:50051");
  private String apiKey = variable("RECALLD_API_KEY", "");
  private String orgId = "";
  private String appName = "";
  private Tls tls;
  private Duration timeout = Duration.ofSeconds(60);
  private Duration retryTimeout = Duration.ofSeconds(30);
  private int maxMessageBytes = 64 << 20;
  private Duration keepalive = Duration.ofSeconds(30);
  private Consumer<ManagedChannelBuilder<?>> customizer = channel -> {};

  ClientBuilder() {}

  /** host:port, or any gRPC target. The default is RECALLD_ADDRESS, or 127.0.0.1:50051. */
  public ClientBuilder address(String address) {
    this.address = Objects.requireNonNull(address, "address");
    return this;
  }

  /** Sent as a bearer token, also without TLS. The default is RECALLD_API_KEY, if set. */
  public ClientBuilder apiKey(String apiKey) {
    this.apiKey = Objects.requireNonNull(apiKey, "apiKey");
    return this;
  }

  /** The org of requests that name none. Empty: the key's org, or "default" with auth off. */
  public ClientBuilder orgId(String orgId) {
    this.orgId = Objects.requireNonNull(orgId, "orgId");
    return this;
  }

  /** The app of sessions that name none. Empty: "default". */
  public ClientBuilder appName(String appName) {
    this.appName = Objects.requireNonNull(appName, "appName");
    return this;
  }

  /** Connects with TLS. */
  public ClientBuilder tls(Tls tls) {
    this.tls = Objects.requireNonNull(tls, "tls");
    return this;
  }

  /** The time for a call with its retries; for an iterator, for each page or batch (60 s). */
  public ClientBuilder timeout(Duration timeout) {
    this.timeout = timeout;
    return this;
  }

  /** How long to keep retrying after a call first fails (30 s). Zero: never retry. */
  public ClientBuilder retryTimeout(Duration retryTimeout) {
    this.retryTimeout = retryTimeout;
    return this;
  }

  /** The largest message to send or receive (64 MiB). */
  public ClientBuilder maxMessageBytes(int maxMessageBytes) {
    this.maxMessageBytes = maxMessageBytes;
    return this;
  }

  /** The time between pings while a call is open (30 s); at least 10 s. */
  public ClientBuilder keepalive(Duration keepalive) {
    this.keepalive = keepalive;
    return this;
  }

  /** Changes the channel after the client's own settings, such as to add an interceptor. */
  public ClientBuilder customizeChannel(Consumer<ManagedChannelBuilder<?>> customizer) {
    this.customizer = customizer;
    return this;
  }

  /** Makes the client, which connects on its first call. */
  public RecalldClient build() {
    if (address.isBlank() || address.startsWith("http://") || address.startsWith("https://")) {
      throw RecalldException.invalid("address", "must be host:port, got \"" + address + "\"");
    }
    if (maxMessageBytes <= 0) {
      throw RecalldException.invalid("maxMessageBytes", "must be positive, got " + maxMessageBytes);
    }
    if (keepalive.compareTo(LEAST_KEEPALIVE) < 0) {
      throw RecalldException.invalid("keepalive", "must be at least 10 seconds, got " + keepalive);
    }
    var settings = new CallSettings(apiKey, orgId, appName, timeout, retryTimeout);
    return new RecalldClient(new Transport(channel(), address, maxMessageBytes, settings));
  }

  private ManagedChannel channel() {
    ManagedChannelBuilder<?> channel;
    try {
      channel =
          Grpc.newChannelBuilder(
              address, tls == null ? InsecureChannelCredentials.create() : tls.credentials());
      if (tls != null && !tls.serverName().isEmpty()) {
        channel.overrideAuthority(tls.serverName());
      }
    } catch (IOException | RuntimeException error) {
      throw RecalldException.invalid(
          tls == null ? "address" : "tls", "can't be used: " + error.getMessage());
    }
    channel
        .userAgent("recalld-java")
        .maxInboundMessageSize(maxMessageBytes)
        .keepAliveTime(Attempts.nanos(keepalive), TimeUnit.NANOSECONDS)
        .keepAliveTimeout(PING_TIMEOUT_SECONDS, TimeUnit.SECONDS)
        .disableRetry();
    customizer.accept(channel);
    try {
      return channel.build();
    } catch (IllegalArgumentException error) {
      throw RecalldException.invalid("address", "can't be used: " + error.getMessage());
    }
  }

  private static String variable(String name, String fallback) {
    String value = System.getenv(name);
    return value == null || value.isEmpty() ? fallback : value;
  }
}
