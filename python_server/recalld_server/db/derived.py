"""The version of derived data: what is read from payloads, terms, and traits."""

from recalld_server.db.connection import Params
from recalld_server.db.pool import Transaction
from recalld_server.db.scope_locks import lock_scopes

# Raise this with any change to what is derived from stored text. The server then derives every
# entry and memory again in the background; see admin/rederive.py. Release 0.1 wrote version 0.
DERIVED_VERSION = 4


def advance_derived(changes: str) -> str:
    """An assignment for the statement that adds `changes` to a scope's version.

    The scope stays up to date if it was. A write without it only makes the scope be checked.
    """
    return f"""derived_through = derived_through + CASE
    WHEN derived_through = version AND derived_version = {DERIVED_VERSION} THEN {changes} ELSE 0
    END"""


# The scope's version up to which no row needs a look. `s` is the scope.
DERIVED_THROUGH = (
    f"CASE WHEN s.derived_version >= {DERIVED_VERSION} THEN s.derived_through ELSE 0 END"
)
# A subquery that adds the same, and the scope's generation, to a statement about one scope.
_OF_SCOPE = "(SELECT {} FROM scopes s WHERE s.org_id = %(org)s AND s.id = %(scope)s)"
SCOPE_GENERATION = _OF_SCOPE.format("s.generation")
_UNCHECKED = f"""t.org_id = %(org)s AND t.scope_id = %(scope)s
AND t.version > {_OF_SCOPE.format(DERIVED_THROUGH)} AND t.version > 0"""

OUTDATED_ENTRY = f"{_UNCHECKED} AND t.derived_version < {DERIVED_VERSION}"
OUTDATED_MEMORY = f"""{_UNCHECKED}
AND (t.derived_version < {DERIVED_VERSION} OR t.derived_revision <> t.revision)"""


async def lock_generation(transaction: Transaction, params: Params, generation: object) -> bool:
    """Locks the scope. False if it was erased, after which the same keys may be other rows'."""
    await lock_scopes(transaction, [params])
    return await transaction.rows(f"SELECT {SCOPE_GENERATION}", params) == [(generation,)]
