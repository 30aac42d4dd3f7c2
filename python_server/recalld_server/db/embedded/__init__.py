"""The PostgreSQL that the server runs itself when it is given no database."""

from recalld_server.db.embedded.binaries import find_postgres
from recalld_server.db.embedded.folder import running_url
from recalld_server.db.embedded.supervisor import EmbeddedPostgres

__all__ = ["EmbeddedPostgres", "find_postgres", "running_url"]
