package dev.recalld;

import dev.recalld.v1.AdminServiceGrpc;
import dev.recalld.v1.ImportRequest;
import dev.recalld.v1.ImportResponse;
import dev.recalld.v1.Record;
import io.grpc.CallOptions;
import java.util.Iterator;

/** Import, the one RPC that streams from the client. */
final class Upload {
  private static final int BATCH_BYTES = 1 << 20;
  private static final int BATCH_RECORDS = 500;

  private Upload() {}

  static ImportResponse run(Transport transport, Iterable<Record> records) {
    Attempts attempts = transport.attempts(false);
    while (true) {
      try (var call =
          new Call<>(transport, AdminServiceGrpc.getImportMethod(), CallOptions.DEFAULT)) {
        var batch = ImportRequest.newBuilder();
        long bytes = 0;
        for (Record record : records) {
          bytes += record.getSerializedSize();
          int count = batch.getRecordsCount();
          if (count == BATCH_RECORDS || (count > 0 && bytes > BATCH_BYTES)) {
            if (!call.send(transport.prepare(batch.build()), attempts)) {
              break;
            }
            batch.clear();
            bytes = record.getSerializedSize();
          }
          batch.addRecords(record);
        }
        call.send(transport.prepare(batch.build()), attempts);
        return Transport.only(call.receiveAll(attempts));
      } catch (RecalldException error) {
        if (records instanceof Iterator) {
          throw error; // What was consumed can't be sent again.
        }
        transport.pauseAfter(error, attempts);
      }
    }
  }
}
