package dev.recalld;

import java.util.AbstractList;
import java.util.List;
import java.util.RandomAccess;

/** The hits of a search, best first, as an unmodifiable list. */
public final class Hits<T> extends AbstractList<T> implements RandomAccess {
  private final List<T> hits;
  private final long total;
  private final boolean degraded;
  private final boolean rerankFailed;

  Hits(List<T> hits, long total, boolean degraded, boolean rerankFailed) {
    this.hits = hits;
    this.total = total;
    this.degraded = degraded;
    this.rerankFailed = rerankFailed;
  }

  /** How many qualified, before any limit or cut. */
  public long total() {
    return total;
  }

  /** Whether the embedder was down, so that a hybrid search ranked by keywords alone. */
  public boolean degraded() {
    return degraded;
  }

  /** Whether the reranker failed or was late, so that the hits are in their first order. */
  public boolean rerankFailed() {
    return rerankFailed;
  }

  @Override
  public T get(int index) {
    return hits.get(index);
  }

  @Override
  public int size() {
    return hits.size();
  }
}
