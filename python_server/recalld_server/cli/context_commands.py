"""`recalld search` and `recalld context`."""

from typing import Any

import click

import recalld
from recalld_server.cli import output, parameters
from recalld_server.cli.connection import with_client
from recalld_server.cli.hits import DEGRADED, print_hits
from recalld_server.cli.parameters import store_id


@click.command()
@click.argument("query")
@click.option("--session", "session_id", default="", help="One session, not all of the user's.")
@parameters.session_options
@parameters.ranking_options
@click.option("--role", "roles", multiple=True, help="Only this role. Repeat for more.")
@click.option("--kind", type=click.Choice(["message", "summary"]), help="Only this kind of entry.")
@parameters.time_options
@with_client
def search(client: "recalld.Client", query: str, as_json: bool, **how: Any) -> None:
    """Search conversations."""
    print_hits(
        client.search(query, **how),
        as_json,
        {
            "Session": lambda hit: hit.entry.session_id,
            "Entry": lambda hit: hit.entry.id,
            "From": lambda hit: hit.entry.name or hit.entry.role,
            "Date": lambda hit: hit.entry.timestamp.date(),
            "Snippet": lambda hit: hit.snippet,
        },
    )


@click.command()
@click.argument("session_id")
@parameters.session_options
@click.option("--max-tokens", type=int, default=2000, show_default=True, help="The budget.")
@click.option("--query", help="Add the memories and older messages that are relevant to this.")
@parameters.store_option
@parameters.reach_options
@click.option("--exclude-other-sessions", is_flag=True, help="Older messages of this session only.")
@with_client
def context(
    client: "recalld.Client",
    session_id: str,
    user_id: str,
    app_name: str,
    max_tokens: int,
    query: str | None,
    store: str,
    as_json: bool,
    **reach: Any,
) -> None:
    """Print a session's context as Markdown, within a token budget."""
    request: dict[str, Any] = {"user_id": user_id, "app_name": app_name, "max_tokens": max_tokens}
    if query is not None:
        result: recalld.Context = client.assemble_context(
            session_id, query, store_id=store_id(client, store), **request, **reach
        )
    elif store or any(reach.values()):
        raise click.UsageError("the options about memories and other sessions need --query")
    else:
        result = client.get_context(session_id, **request)
    if as_json:
        output.print_json(result)
        return
    click.echo(output.safe(result.text).rstrip("\n"))
    if isinstance(result, recalld.AssembledContext) and result.degraded:
        output.warn(DEGRADED)
