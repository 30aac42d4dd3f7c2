package dev.recalld;

import com.google.protobuf.CodedOutputStream;
import dev.recalld.v1.AdminServiceGrpc;
import dev.recalld.v1.ExportRequest;
import dev.recalld.v1.ExportResponse;
import dev.recalld.v1.Record;
import io.grpc.MethodDescriptor;
import java.io.IOException;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** An export has no cursor: it is replayed, and must repeat exactly what was already given. */
final class RecordReader implements Reader<ExportRequest, ExportResponse, Record> {
  private final ExportRequest request;
  private long given;
  private byte[] givenDigest;
  private long received;
  private byte[] digest;

  RecordReader(ExportRequest request) {
    this.request = request;
  }

  @Override
  public MethodDescriptor<ExportRequest, ExportResponse> method() {
    return AdminServiceGrpc.getExportMethod();
  }

  @Override
  public boolean hasDeadline() {
    return false;
  }

  @Override
  public long position() {
    return given;
  }

  @Override
  public ExportRequest nextRequest() {
    received = 0;
    digest = new byte[0];
    return request;
  }

  @Override
  public List<Record> feed(ExportResponse reply) {
    List<Record> fresh = new ArrayList<>();
    for (Record record : reply.getRecordsList()) {
      digest = chained(digest, record);
      if (++received > given) {
        given = received;
        givenDigest = digest;
        fresh.add(record);
      } else if (received == given && !Arrays.equals(digest, givenDigest)) {
        throw RecalldException.changed("the export broke off, and the data has changed since");
      }
    }
    return fresh;
  }

  @Override
  public List<Record> finish() {
    if (received < given) {
      throw RecalldException.changed("the export broke off, and data has been removed since");
    }
    return List.of();
  }

  private static byte[] chained(byte[] earlier, Record record) {
    try {
      byte[] bytes = new byte[record.getSerializedSize()];
      CodedOutputStream output = CodedOutputStream.newInstance(bytes);
      output.useDeterministicSerialization();
      record.writeTo(output);
      MessageDigest sha256 = MessageDigest.getInstance("SHA-256");
      sha256.update(earlier);
      return sha256.digest(bytes);
    } catch (IOException | NoSuchAlgorithmException impossible) {
      throw new AssertionError(impossible);
    }
  }
}
