"""The entry point."""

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


def main() -> None:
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
