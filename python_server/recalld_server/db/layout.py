"""Where recalld's tables and pgvector are in a database, and the settings that reach them."""

from dataclasses import dataclass

from psycopg import sql

from recalld_server.db.statements import Connection
from recalld_server.errors import StartupError

_OLDEST_POSTGRES = 14

# Many frameworks keep a table of this name. Its columns tell recalld's from theirs. The catalog is
# read as a table, because `to_regclass` can miss a table that another server has just committed.
SCHEMAS_WITH_MIGRATIONS = """
    SELECT n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relname = 'schema_migrations' AND 2 = (
        SELECT count(*) FROM pg_attribute
        WHERE attrelid = c.oid AND attname IN ('number', 'applied_at')
    )
"""
_LAYOUT = f"""
    SELECT current_user::text, current_schemas(false)::text[], current_setting('search_path'),
        ARRAY({SCHEMAS_WITH_MIGRATIONS})::text[],
        current_setting('default_transaction_isolation'),
        n.nspname::text, has_schema_privilege(n.oid, 'USAGE')
    FROM (SELECT) always LEFT JOIN pg_extension e ON e.extname = 'vector'
        LEFT JOIN pg_namespace n ON n.oid = e.extnamespace
"""


@dataclass(frozen=True)
class Overrides:
    """The defaults of a database or role that recalld's statements can't run with."""

    search_path: str = ""
    isolation: bool = False

    def as_statements(self) -> str:
        """For the start of a transaction. It is empty if the defaults will do."""
        isolation = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;" if self.isolation else ""
        path = f"SET LOCAL search_path = {self.search_path};" if self.search_path else ""
        return isolation + path

    def as_settings(self) -> dict[str, str]:
        isolation = {"default_transaction_isolation": "read committed"} if self.isolation else {}
        return isolation | ({"search_path": self.search_path} if self.search_path else {})


async def find_overrides(connection: Connection) -> Overrides:
    """recalld's schema is the first on the search path that has its tables, or else the first."""
    if (version := connection.info.server_version // 10000) < _OLDEST_POSTGRES:
        raise StartupError(
            f"the database is PostgreSQL {version}: use PostgreSQL {_OLDEST_POSTGRES} or newer"
        )
    (row,) = await connection.rows(_LAYOUT)
    role, path, given_path, installed, isolation, pgvector, may_use_pgvector = row
    if not path:
        raise StartupError(
            f"the role {_quoted(role)} can use no schema on its search path ({given_path}):"
            " create that schema, and let the role use it and create tables in it"
        )
    if pgvector and not may_use_pgvector:
        raise StartupError(
            "this role can't use the schema that pgvector is in: have its owner run"
            f" `GRANT USAGE ON SCHEMA {_quoted(pgvector)} TO {_quoted(role)}`"
        )
    own = next((schema for schema in path if schema in installed), path[0])
    needed = dict.fromkeys([own, pgvector or own])
    reachable = path[0] == own and needed.keys() <= set(path)
    return Overrides(
        search_path="" if reachable else ", ".join(map(_quoted, needed)),
        isolation=isolation not in ("read committed", "read uncommitted"),
    )


def _quoted(name: str) -> str:
    return sql.Identifier(name).as_string()
