#!/usr/bin/env bash
# Installs recalld-client alone under each supported protobuf, and uses it against the server at
# RECALLD_ADDRESS. PYTHON names the interpreter. With uv on hand it is much quicker than with pip.
set -euo pipefail

: "${RECALLD_ADDRESS:?must be the host:port of a running recalld}"
here=$(cd "$(dirname "$0")" && pwd)
python=$(command -v "${PYTHON:-python3}")
[[ $python == /* ]] || python=$PWD/$python
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# The installer stays outside the environments, which then hold only what the client needs.
if uv=$(PATH="$(dirname "$python"):$PATH" command -v uv); then
  "$uv" build --quiet --python "$python" --wheel --out-dir dist "$here"
  install_into() { "$uv" pip install --quiet --python "$@"; }
else
  "$python" -m venv tools
  pip=(tools/bin/python -m pip --quiet --disable-pip-version-check)
  "${pip[@]}" wheel --no-deps --wheel-dir dist "$here"
  install_into() { "${pip[@]}" --python "$1" install --no-compile "${@:2}"; }
fi

for protobuf in 5.29 6 7; do
  "$python" -m venv --without-pip "env-$protobuf"
  install_into "env-$protobuf/bin/python" dist/*.whl "protobuf==$protobuf.*"
  { "env-$protobuf/bin/recalld" info 2>&1 || true; } | grep -qF "./clients/python[cli]"
  "env-$protobuf/bin/python" -I - "$protobuf" <<'PYTHON'
import asyncio
import importlib.metadata
import importlib.util
import sys
import uuid

import google.protobuf

import recalld

version = google.protobuf.__version__
assert version.startswith(f"{sys.argv[1]}."), version
assert recalld.__file__.startswith(sys.prefix), recalld.__file__

installed = {each.name.lower().replace("_", "-") for each in importlib.metadata.distributions()}
allowed = {"recalld-client", "googleapis-common-protos", "grpcio", "protobuf", "typing-extensions"}
allowed |= {"uuid-utils"}
assert installed <= allowed, f"these came along: {sorted(installed - allowed)}"
assert importlib.util.find_spec("recalld_server") is None

for module in ("langgraph", "openai_agents"):
    try:
        importlib.import_module(f"recalld.{module}")
    except ModuleNotFoundError as error:
        assert "needs the extra" in error.__notes__[0]
    else:
        raise AssertionError(f"recalld.{module} loaded without its extra")


async def recall_async(user):
    async with recalld.AsyncClient() as client:
        return await client.recall("seats", user_id=user)


with recalld.Client() as client:
    user = f"standalone-{uuid.uuid4().hex}"
    saved = client.remember("Prefers aisle seats", user_id=user, metadata={"trip": 3})
    for hits in (client.recall("seats", user_id=user), asyncio.run(recall_async(user))):
        assert [(hit.memory.id, hit.memory.metadata) for hit in hits] == [(saved.id, {"trip": 3})]
    assert client.forget(saved.id, user_id=user, purge=True)
    try:
        client.get_memory(saved.id, user_id=user)
    except recalld.NotFoundError as error:
        assert error.reason == "ERROR_REASON_MEMORY_NOT_FOUND", error.reason
    else:
        raise AssertionError("a purged memory was returned")

print(f"recalld-client works alone under protobuf {version}")
PYTHON
done
