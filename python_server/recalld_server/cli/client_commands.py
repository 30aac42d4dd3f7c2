"""The commands that talk to a running server."""

import click

from recalld_server.cli.admin_commands import erase, info, keys, users
from recalld_server.cli.context_commands import context, search
from recalld_server.cli.mcp_command import mcp
from recalld_server.cli.memory_commands import forget, memories, recall, remember
from recalld_server.cli.session_commands import sessions
from recalld_server.cli.state_commands import state
from recalld_server.cli.store_commands import stores

COMMANDS: list[click.Command] = [
    info,
    stores,
    remember,
    recall,
    forget,
    memories,
    sessions,
    state,
    search,
    context,
    mcp,
    keys,
    users,
    erase,
]
