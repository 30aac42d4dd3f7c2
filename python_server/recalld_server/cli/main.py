"""The entry point."""

import io
import os
import sys

import click

from recalld_server.cli import client_commands, job_commands, server, transfer_commands
from recalld_server.errors import CallError, StartupError


@click.group(
    commands=[
        *server.COMMANDS,
        *client_commands.COMMANDS,
        *transfer_commands.COMMANDS,
        job_commands.jobs,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="recalld", prog_name="recalld")
def recalld() -> None:
    """Memory for AI agents."""


def _allow_any_text() -> None:
    if sys.getfilesystemencoding() == "ascii":
        # Python's UTF-8 mode covers arguments, file names and streams, but is set only at startup.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def main() -> None:
    _allow_any_text()
    # Read when numpy and gRPC load. BLAS threads only spin on products as small as a search's.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    try:
        recalld(prog_name="recalld")
    except (StartupError, CallError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(1)


if __name__ == "__main__":
    main()
