"""Pages of rows that are bounded in bytes as well as in number."""

from collections.abc import Sequence

from recalld_server.db.connection import Row

# A page ends with the row that crosses this. The largest row is a little over 2 MiB, so a page
# stays under a client's default 4 MiB.
PAGE_BYTES = 1024 * 1024
# Allowed for each row beside its body: identifiers, scores and a snippet.
ROW_OVERHEAD = 4096
# What a batch of entries may add up to, within those 4 MiB.
MAX_BATCH_BYTES = 4 * PAGE_BYTES - 4 * ROW_OVERHEAD
PAGE_ROWS = PAGE_BYTES // ROW_OVERHEAD


def within_page(select: str, order: str, row_bytes: str = "octet_length(body)") -> str:
    """Cuts a select, whose first column is `body`, at PAGE_BYTES. It adds a last column."""
    size = f"{row_bytes} + {ROW_OVERHEAD}"
    return f"""
    SELECT * FROM (
        SELECT *, sum({size}) OVER (ORDER BY {order} ROWS UNBOUNDED PRECEDING) AS bytes
        FROM ({select}) candidates
    ) measured WHERE bytes - ({size}) < {PAGE_BYTES} ORDER BY {order}
    """


def is_cut(rows: Sequence[Row]) -> bool:
    """Whether a page from `within_page` may have left rows out."""
    return bool(rows) and rows[-1][-1] >= PAGE_BYTES
