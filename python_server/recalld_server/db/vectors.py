"""How a statement writes rows' vectors."""

from typing import Any

from pgvector import Vector

from recalld_server.db.passages import Floats, pack

# Every column of `memories` and `entries` that holds a vector or a part of one.
VECTOR_COLUMNS = ("embedding", "passages", "passage_bits", "passage_step")


class VectorBatch:
    """Rows' vectors as one vector[] parameter, which rows of JSON, `r`, refer to by position."""

    # What `add` gives a row of JSON.
    COLUMNS = "vector_at integer, passage_bits varbit[], passage_step real"
    # The values of VECTOR_COLUMNS.
    VALUES = """(%(vectors)b::vector[])[r.vector_at] AS embedding,
        CASE WHEN r.passage_step IS NOT NULL THEN '{}'::vector[] END AS passages,
        r.passage_bits, r.passage_step"""
    # For an UPDATE's SET and FROM. Subscripting the parameter in SET itself crashes Citus 14.
    SET = ", ".join(f"{name} = r.{name}" for name in VECTOR_COLUMNS)
    BY_KEY = f"""(
        SELECT r.place, r.key, {VALUES}
        FROM json_to_recordset(%(rows)s::json) r (place integer, key bigint, {COLUMNS})
        WHERE r.vector_at IS NOT NULL
    )"""

    def __init__(self) -> None:
        self._vectors: list[Vector] = []

    def add(self, vectors: Floats | None) -> dict[str, Any]:
        """Takes a text's vector, followed by those of its passages."""
        if vectors is None:
            return {}
        self._vectors.append(Vector(vectors[0]))
        passages = pack(vectors[0], vectors[1:]) if len(vectors) > 1 else {}
        return {"vector_at": len(self._vectors), **passages}

    @property
    def param(self) -> list[Vector] | None:
        return self._vectors or None
