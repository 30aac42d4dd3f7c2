"""The connection pool, migrations and the embedded PostgreSQL."""
