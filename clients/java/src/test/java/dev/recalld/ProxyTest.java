package dev.recalld;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.google.protobuf.ByteString;
import dev.recalld.v1.ForgetRequest;
import io.grpc.Status.Code;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;

/** The proxy writes HTTP/2 frames itself, because a gRPC server always sends a status. */
class ProxyTest {
  private static final int PREFACE_BYTES = 24;
  private static final int DATA = 0;
  private static final int HEADERS = 1;
  private static final int SETTINGS = 4;
  private static final int END_STREAM = 1;
  private static final int ACK = 1;
  private static final int END_HEADERS = 4;
  private static final String EMPTY_REPLY = "\0\0\0\0\0";

  /** How a proxy ends a call. The status may be null. */
  private record Ending(String body, Code status) {}

  private final List<ByteString> requests = new CopyOnWriteArrayList<>();

  @Test
  void aCallEndedBeforeTheReplyIsRetried() throws IOException {
    assertRetried("");
  }

  @Test
  void aCallEndedWithinTheReplyIsRetried() throws IOException {
    assertRetried("\0\0\0\0\2\10");
  }

  @Test
  void aCallEndedAfterTheReplyIsRetried() throws IOException {
    assertRetried(EMPTY_REPLY);
  }

  @Test
  void anotherInternalErrorIsNotRetried() {
    var error =
        assertThrows(RecalldException.class, () -> forgetThrough(new Ending("", Code.INTERNAL)));
    assertEquals(Code.INTERNAL, error.code());
    assertEquals(1, requests.size());
  }

  private void assertRetried(String body) throws IOException {
    forgetThrough(new Ending(body, null));
    assertEquals(List.of(requests.get(0), requests.get(0)), requests);
  }

  private void forgetThrough(Ending first) throws IOException {
    try (var listener = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"));
        var client =
            RecalldClient.builder().address("127.0.0.1:" + listener.getLocalPort()).build()) {
      new Thread(() -> serve(listener, first)).start();
      client.forget(ForgetRequest.newBuilder().setId("m1").build());
    }
  }

  /** Ends the first attempt as told, and later ones well. */
  private void serve(ServerSocket listener, Ending first) {
    try (var socket = listener.accept()) {
      var in = new DataInputStream(socket.getInputStream());
      var out = socket.getOutputStream();
      in.skipNBytes(PREFACE_BYTES);
      send(out, SETTINGS, 0, 0, "");
      var request = ByteString.EMPTY;
      while (true) {
        int lengthAndType = in.readInt();
        int type = lengthAndType & 0xff;
        int flags = in.readUnsignedByte();
        int stream = in.readInt();
        byte[] payload = in.readNBytes(lengthAndType >>> 8);
        if (type == SETTINGS && flags != ACK) {
          send(out, SETTINGS, ACK, 0, "");
        } else if (type == DATA) {
          request = request.concat(ByteString.copyFrom(payload));
          if ((flags & END_STREAM) != 0) {
            requests.add(request);
            request = ByteString.EMPTY;
            answer(out, stream, requests.size() == 1 ? first : new Ending(EMPTY_REPLY, Code.OK));
          }
        }
      }
    } catch (IOException closed) {
      // The client has left.
    }
  }

  private static void answer(OutputStream out, int stream, Ending end) throws IOException {
    String headers = header(":status", "200") + header("content-type", "application/grpc");
    send(out, HEADERS, END_HEADERS, stream, headers);
    send(out, DATA, end.status() == null ? END_STREAM : 0, stream, end.body());
    if (end.status() != null) {
      String trailers = header("grpc-status", String.valueOf(end.status().value()));
      send(out, HEADERS, END_HEADERS | END_STREAM, stream, trailers);
    }
  }

  /** An HPACK literal, which needs no table. */
  private static String header(String name, String value) {
    return "\0" + (char) name.length() + name + (char) value.length() + value;
  }

  private static void send(OutputStream out, int type, int flags, int stream, String payload)
      throws IOException {
    var frame = ByteBuffer.allocate(9 + payload.length());
    frame.putInt(payload.length() << 8 | type).put((byte) flags).putInt(stream);
    out.write(frame.put(payload.getBytes(US_ASCII)).array());
  }
}
