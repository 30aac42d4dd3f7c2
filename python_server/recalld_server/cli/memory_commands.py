"""`recalld remember`, `recall`, `forget` and `memories`."""

import sys
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import click

import recalld
from recalld_server.cli import output, parameters
from recalld_server.cli.connection import with_client
from recalld_server.cli.hits import print_hits
from recalld_server.cli.parameters import store_id

_COLUMNS: dict[str, Callable[["recalld.Memory"], Any]] = {
    "ID": lambda memory: memory.id,
    "Kind": lambda memory: memory.kind,
    "Date": lambda memory: (memory.occurred_at or memory.created_at).date(),
    "Content": lambda memory: memory.content,
    "Tags": lambda memory: memory.tags,
    "Pinned": lambda memory: memory.pinned or None,
}


def _read_stdin() -> str:
    try:
        return sys.stdin.buffer.read().decode().removesuffix("\n")
    except UnicodeDecodeError:
        raise output.fail("standard input is not UTF-8") from None


def _image(path: Path) -> "recalld.Image":
    try:
        return recalld.Image.from_file(path)
    except recalld.InvalidArgumentError as error:
        raise output.fail(f"{path}: {error}") from None


@click.command()
@click.argument("content")
@parameters.scope_options
@click.option("--id", default="", help="An id of your own. An existing one is replaced.")
@parameters.label_options
@click.option("--importance", type=click.IntRange(1, 10), help="5 unless given.")
@click.option(
    "--metadata",
    type=parameters.key_value,
    multiple=True,
    metavar="KEY=VALUE",
    help="Data to filter by. VALUE is JSON, or else text.",
)
@click.option("--path", multiple=True, help="A label of its place in a hierarchy, outermost first.")
@click.option("--text", "texts", multiple=True, help="Longer text, searched with the content.")
@click.option(
    "--image",
    "images",
    type=click.Path(dir_okay=False, path_type=Path),
    multiple=True,
    help="A PNG, JPEG, GIF or WebP file.",
)
@click.option("--payload", "payload_json", default="", metavar="JSON", help="Kept byte for byte.")
@click.option("--occurred-at", type=parameters.instant, help="When it happened.")
@click.option("--expires-at", type=parameters.instant, help="When it expires.")
@click.option("--ttl", type=parameters.duration, help="How long it lives, such as 12h.")
@click.option("--pinned/--no-pinned", default=None, help="Put it in every assembled context.")
@click.option(
    "--source",
    "sources",
    type=parameters.source,
    multiple=True,
    metavar="SESSION:ENTRY",
    help="A message of the user that it came from. Repeat for more.",
)
@click.option("--app", "app_name", default="", help="The app of the sources, if not 'default'.")
@click.option("--expected-revision", type=int, help="Fail unless --id is at this revision.")
@click.option("--supersedes", default="", metavar="ID", help="A memory that this one replaces.")
@with_client
def remember(
    client: "recalld.Client",
    content: str,
    store: str,
    metadata: tuple[tuple[str, Any], ...],
    texts: tuple[str, ...],
    images: tuple[Path, ...],
    sources: tuple["recalld.MemorySource", ...],
    app_name: str,
    as_json: bool,
    **fields: Any,
) -> None:
    """Store a memory. A CONTENT of - is read from standard input."""
    if app_name and not sources:
        raise click.UsageError("--app names the app of --source: a memory belongs to no app")
    result = client.remember(
        _read_stdin() if content == "-" else content,
        parts=[*texts, *map(_image, images)],
        store_id=store_id(client, store),
        metadata=dict(metadata) or None,
        sources=[replace(each, app_name=app_name) for each in sources],
        **fields,
    )
    if result.created:
        sentence = f"Remembered {result.id}"
    elif fields["id"]:
        sentence = f"Replaced {result.id}, now at revision {result.revision}"
    else:
        sentence = f"Already remembered as {result.id}"
    output.print_result(result, as_json, sentence)


@click.command()
@click.argument("query", default="")
@parameters.scope_options
@parameters.ranking_options
@click.option("--offset", type=int, default=0, help="Skip this many of the best hits.")
@parameters.reach_options
@parameters.filter_options
@with_client
def recall(client: "recalld.Client", query: str, store: str, as_json: bool, **how: Any) -> None:
    """Search memories. With no QUERY, show the most important."""
    hits = client.recall(query, store_id=store_id(client, store), **how)
    print_hits(hits, as_json, {name: _of_hit(cell) for name, cell in _COLUMNS.items()})


def _of_hit(cell: Callable[["recalld.Memory"], Any]) -> Callable[["recalld.MemoryHit"], Any]:
    return lambda hit: cell(hit.memory)


@click.command()
@click.argument("id")
@parameters.scope_options
@click.option("--purge", is_flag=True, help="Delete it for good, with its images and history.")
@with_client
def forget(
    client: "recalld.Client", id: str, user_id: str, store: str, purge: bool, as_json: bool
) -> None:
    """Deactivate a memory, or purge it."""
    forgotten = client.forget(id, user_id=user_id, store_id=store_id(client, store), purge=purge)
    sentence = f"{'Purged' if purge else 'Forgot'} {id}"
    if not forgotten:
        sentence = f"Nothing changed: {id} is unknown in this scope, or already forgotten"
    output.print_result({"forgotten": forgotten}, as_json, sentence)


@click.group()
def memories() -> None:
    """List, show and count memories."""


@memories.command("list")
@parameters.scope_options
@click.option("--limit", "-n", type=click.IntRange(1), help="Stop after this many.")
@click.option("--include-inactive", is_flag=True, help="List forgotten and superseded ones too.")
@parameters.filter_options
@with_client
def list_memories(
    client: "recalld.Client", store: str, limit: int | None, as_json: bool, **which: Any
) -> None:
    """List memories, oldest first."""
    columns = dict(_COLUMNS)
    if which["include_inactive"]:
        columns["Active"] = lambda memory: memory.active
    found = client.list_memories(store_id=store_id(client, store), **which)
    output.print_table(islice(found, limit), as_json, columns, "No memories.")


@memories.command()
@click.argument("id")
@parameters.scope_options
@click.option("--include-images", is_flag=True, help="With --json: the images' bytes, in base64.")
@with_client
def show(client: "recalld.Client", id: str, store: str, as_json: bool, **how: Any) -> None:
    """Show one memory in full."""
    memory = client.get_memory(id, store_id=store_id(client, store), **how)
    parts = [
        part if isinstance(part, str) else f"({part.media_type}, {part.size_bytes} bytes)"
        for part in memory.parts
    ]
    output.print_fields(
        memory,
        as_json,
        parts="\n".join(parts),
        path=" / ".join(memory.path),
        sources=[f"{each.session_id}:{each.entry_id} ({each.app_name})" for each in memory.sources],
    )


@memories.command()
@click.argument("id")
@parameters.scope_options
@with_client
def history(client: "recalld.Client", id: str, user_id: str, store: str, as_json: bool) -> None:
    """List a memory's earlier revisions, oldest first."""
    output.print_table(
        client.get_history(id, user_id=user_id, store_id=store_id(client, store)),
        as_json,
        {
            "Revision": lambda memory: memory.revision,
            "Written": lambda memory: memory.updated_at,
            "Content": lambda memory: memory.content,
        },
        "No earlier revisions.",
    )


@memories.command()
@parameters.scope_options
@with_client
def count(client: "recalld.Client", user_id: str, store: str, as_json: bool) -> None:
    """Count active memories, in the scope and in its whole store."""
    counts = client.count_active(user_id=user_id, store_id=store_id(client, store))
    output.print_result(
        counts, as_json, f"{counts.count} in this scope, {counts.store_count} in the store"
    )
