package dev.recalld;

import io.grpc.ChannelCredentials;
import io.grpc.TlsChannelCredentials;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** How to connect with TLS. It is immutable: each {@code with} method returns a new one. */
public final class Tls {
  private final byte[] ca;
  private final byte[] cert;
  private final byte[] key;
  private final String serverName;

  private Tls(byte[] ca, byte[] cert, byte[] key, String serverName) {
    this.ca = ca;
    this.cert = cert;
    this.key = key;
    this.serverName = serverName;
  }

  /** Trusts the JVM's roots. */
  public static Tls systemRoots() {
    return new Tls(null, null, null, "");
  }

  /** Trusts the roots in a PEM file. */
  public static Tls trusting(Path ca) {
    return trusting(read("tls.ca", ca));
  }

  /** Trusts these roots, in PEM. */
  public static Tls trusting(byte[] ca) {
    return new Tls(pem("tls.ca", ca, "CERTIFICATE"), null, null, "");
  }

  /** Adds this client's certificate chain and PKCS #8 key from PEM files, for mutual TLS. */
  public Tls withIdentity(Path cert, Path key) {
    return withIdentity(read("tls.cert", cert), read("tls.key", key));
  }

  /** Adds this client's certificate chain and PKCS #8 key, in PEM, for mutual TLS. */
  public Tls withIdentity(byte[] cert, byte[] key) {
    return new Tls(
        ca, pem("tls.cert", cert, "CERTIFICATE"), pem("tls.key", key, "PRIVATE KEY"), serverName);
  }

  /** Expects this name in the server's certificate, when the address has another. */
  public Tls withServerName(String serverName) {
    return new Tls(ca, cert, key, serverName);
  }

  String serverName() {
    return serverName;
  }

  ChannelCredentials credentials() throws IOException {
    var credentials = TlsChannelCredentials.newBuilder();
    if (ca != null) {
      credentials.trustManager(new ByteArrayInputStream(ca));
    }
    if (cert != null) {
      credentials.keyManager(new ByteArrayInputStream(cert), new ByteArrayInputStream(key));
    }
    return credentials.build();
  }

  private static byte[] read(String field, Path file) {
    try {
      return Files.readAllBytes(file);
    } catch (IOException error) {
      // Without the path, which may be a private key given as text by mistake.
      throw RecalldException.invalid(
          field, "can't be read as a file: " + error.getClass().getSimpleName());
    }
  }

  private static byte[] pem(String field, byte[] bytes, String label) {
    String start = "-----BEGIN " + label + "-----";
    if (!new String(bytes, StandardCharsets.US_ASCII).contains(start)) {
      throw RecalldException.invalid(field, "must be PEM that holds " + start);
    }
    return bytes.clone();
  }
}
