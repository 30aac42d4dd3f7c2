package dev.recalld;

import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/**
 * Items that are fetched as they are read, once and by one thread. It carries on after a broken
 * connection without giving anything twice. Close it when you stop before its end.
 */
public final class Results<T> implements Iterator<T>, Iterable<T>, AutoCloseable {
  interface Source<T> {
    /** The next items, perhaps none. Null at the end. */
    List<T> fetch();

    default void cancel() {}
  }

  private final Source<T> source;
  private Iterator<T> ready = Collections.emptyIterator();
  private RuntimeException failure;
  private boolean closed;

  Results(Source<T> source) {
    this.source = source;
  }

  @Override
  public boolean hasNext() {
    // A failed read must never pass for a complete one.
    if (failure != null) {
      throw failure;
    }
    try {
      while (!closed && !ready.hasNext()) {
        List<T> items = source.fetch();
        if (items == null) {
          close();
        } else {
          ready = items.iterator();
        }
      }
    } catch (RuntimeException error) {
      failure = error;
      close();
      throw error;
    }
    return !closed;
  }

  @Override
  public T next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    return ready.next();
  }

  @Override
  public Iterator<T> iterator() {
    return this;
  }

  /** The remaining items as a stream. Closing it closes this. */
  public Stream<T> stream() {
    var items = Spliterators.spliteratorUnknownSize(iterator(), Spliterator.ORDERED);
    return StreamSupport.stream(items, false).onClose(this::close);
  }

  /** All the remaining items. */
  public List<T> toList() {
    return stream().toList();
  }

  @Override
  public void close() {
    closed = true;
    source.cancel();
  }
}
