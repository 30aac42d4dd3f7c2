"""mem0 without its HNSW index, so that a small scope gets all the hits that were asked for."""

from functools import partial

from benchmarks.peers.mem0_peer import Mem0
from benchmarks.peers.worker import serve

if __name__ == "__main__":
    serve(partial(Mem0, hnsw=False, collection_name="mem0_exact"))
