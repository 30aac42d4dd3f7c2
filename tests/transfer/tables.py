"""What the catalog says is in the database, so that a new table can't be overlooked."""

from tests.support.databases import sql

_TABLES = """
SELECT DISTINCT c.relname FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
WHERE c.relkind = 'r' AND c.relnamespace = current_schema()::regnamespace
AND a.attname = coalesce(%s, a.attname::text) ORDER BY 1
"""


def tables_with(url, column):
    """With None, every table."""
    return [name for (name,) in sql(url, _TABLES, [column])]


def rows_by_table(url, org):
    tables = tables_with(url, "org_id")
    counts = (f"(SELECT count(*) FROM {table} WHERE org_id = %(org)s)" for table in tables)
    return dict(zip(tables, sql(url, f"SELECT {', '.join(counts)}", {"org": org})[0], strict=True))
