"""A script that installs conda-forge packages: download.py WORK_FOLDER FINAL_PREFIX SPEC...

It leaves them in WORK_FOLDER/prefix, ready to be moved to FINAL_PREFIX. As a process of its own,
it keeps rattler's threads and memory out of the server.
"""

import asyncio
import os
import sys
from pathlib import Path


async def download(work: Path, final_prefix: Path, specs: list[str]) -> None:
    from rattler import Client, Gateway, VirtualPackage, install, solve

    client = Client.default_client()
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=work / "repodata", client=client),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(
        records,
        work / "prefix",
        cache_dir=work / "packages",
        alternative_target_prefix=final_prefix,
        client=client,
        execute_link_scripts=False,
        show_progress=False,
    )


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(download(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
    except Exception as error:
        print(error, flush=True)
        status = 1
    os._exit(status)  # Rattler's threads may still be running, and need a live interpreter.
