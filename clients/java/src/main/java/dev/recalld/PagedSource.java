package dev.recalld;

import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.Message;
import io.grpc.MethodDescriptor;
import java.util.List;
import java.util.function.Function;

/** Follows a list's cursors to its end. */
final class PagedSource<Q extends Message, R extends Message, T> implements Results.Source<T> {
  private static final int PAGE_SIZE = 100;

  private final Transport transport;
  private final MethodDescriptor<Q, R> method;
  private final Function<R, List<T>> items;
  private Q request;

  PagedSource(
      Transport transport, MethodDescriptor<Q, R> method, Q request, Function<R, List<T>> items) {
    this.transport = transport;
    this.method = method;
    this.items = items;
    this.request =
        request.hasField(field(request, "limit")) ? request : with(request, "limit", PAGE_SIZE);
  }

  @Override
  public List<T> fetch() {
    if (request == null) {
      return null;
    }
    R page = transport.call(method, request);
    Object cursor = page.getField(field(page, "next_cursor"));
    request = cursor.equals("") ? null : with(request, "cursor", cursor);
    return items.apply(page);
  }

  @SuppressWarnings("unchecked") // A message's builder builds the same type.
  private static <Q extends Message> Q with(Q request, String name, Object value) {
    return (Q) request.toBuilder().setField(field(request, name), value).build();
  }

  private static FieldDescriptor field(Message message, String name) {
    return message.getDescriptorForType().findFieldByName(name);
  }
}
