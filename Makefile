PYTHON ?= python3
BIN := .venv/bin
BUF := .tools/bin/buf
# The descriptions in /openapi.json come from this file.
PROTO_COMMENTS := python_server/recalld_server/rpc/protos.binpb

PROJECTS := pyproject.toml clients/python/pyproject.toml
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PIN := $(BIN)/uv pip compile --quiet --universal --upgrade --no-annotate --no-emit-package recalld-client --custom-compile-command 'make update-pins'

CLIENTS := go typescript java rust

.PHONY: install run test test-console test-agents build-clients test-clients test-released test-oldest test-mesh soak soak-faults soak-requests bench bench-load lint lint-clients generate generate-python generate-clients check-generated release-api update-pins

install: .venv/.installed

run: install
	$(BIN)/recalld serve --http-listen 127.0.0.1:8051 $(ARGS)

# The tests start hundreds of servers, and each would compile the sources if it may write no cache.
test: .venv/.dev
	$(BIN)/python -m compileall -q python_server clients/python/recalld
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder --ignore tests/mesh --ignore tests/oldest --ignore tests/console --ignore tests/real_agents $(ARGS)

# RECALLD_TEST_PORTS names a range of ports, so that suites which run at once can't take each other's.
# Needs Chromium.
test-console: .venv/.dev
	RECALLD_TEST_PORTS=6 $(BIN)/pytest tests/console

# The coding agents' own programs, where they can reach nothing but loopback. Needs Node and root.
test-agents: .venv/.dev
	npm install --no-audit --no-fund --prefix .tools/agents @openai/codex@latest @google/gemini-cli@latest @anthropic-ai/claude-code@latest
	$(BIN)/python -c 'from recalld_server.db.embedded.binaries import find_postgres; find_postgres()'
	PATH="$(CURDIR)/.tools/agents/node_modules/.bin:$$PATH" unshare --net sh -c 'ip link set lo up && $(BIN)/pytest tests/real_agents $(ARGS)'

# A smoke test with every dependency at its lower bound.
test-oldest: .venv/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .oldest
	$(BIN)/uv pip install --quiet --python .oldest --no-sources --editable . --editable clients/python --group smoke -c constraints-oldest.txt
	RECALLD_TEST_PORTS=7 .oldest/bin/pytest tests/oldest

# Needs Go, Node, a JDK with Maven, and Rust.
build-clients:
	set -e; for client in $(CLIENTS); do $(MAKE) -C clients/$$client build; done

test-clients: .venv/.dev build-clients
	set -e; for client in $(CLIENTS); do $(MAKE) -C clients/$$client test; done
	$(BIN)/pytest -n 3 clients/conformance clients/python

# The programs of the last release's docs and tests, on its client and on this one. Needs git.
test-released: .venv/.dev
	RECALLD_TEST_PORTS=8 $(BIN)/pytest clients/released

# Needs haproxy and pgbouncer.
test-mesh: .venv/.dev
	RECALLD_TEST_PORTS=9 $(BIN)/pytest tests/mesh

soak: .venv/.dev
	$(MAKE) -j 2 soak-faults soak-requests

soak-faults: .venv/.dev
	RECALLD_TEST_PORTS=10 RECALLD_SOAK_FAULTS=1000 $(BIN)/pytest -s --timeout 0 tests/faults
	RECALLD_PROMPT_SEEDS=20 $(BIN)/pytest tests/context/test_random_histories.py
	RECALLD_REMOVAL_SEEDS=50 $(BIN)/pytest tests/redaction/test_random_removals.py

soak-requests: .venv/.dev
	RECALLD_FUZZ_REQUESTS=500000 $(BIN)/pytest -s --timeout 0 tests/fuzz

# LOCOMO=PATH, BEAM=PATH, MEMDAILY=PATH and PREFEVAL=PATH add the benchmarks of quality.
# RELEASED_CHECKOUT=PATH compares turns, prompts and storing with that checkout.
# CHARTS=docs draws the charts there.
bench: install
	$(BIN)/python -m benchmarks.speed $(CHARTS:%=--chart %/benchmarks.svg) $(ARGS)
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.long_session
	$(BIN)/python -m benchmarks.transfer --rows 100000
	$(BIN)/python -m benchmarks.events
	$(BIN)/python -m benchmarks.hooks
	$(BIN)/python -m benchmarks.prompts $(LOCOMO) $(RELEASED_CHECKOUT:%=--released %)
	$(BIN)/python -m benchmarks.classifier
	$(BIN)/python -m benchmarks.lives
	$(BIN)/python -m benchmarks.masking $(LOCOMO) $(BEAM:%=--beam %) $(MEMDAILY:%=--memdaily %) $(PREFEVAL:%=--prefeval %)
ifdef PREFEVAL
	$(BIN)/python -m benchmarks.preferences $(PREFEVAL)
endif
# These two share a database, so that BEAM is embedded once.
	set -e; data=$$(mktemp -d); trap 'rm -rf "$$data"' EXIT; \
	for name in context $(if $(LOCOMO)$(BEAM)$(MEMDAILY),quality); do \
	  $(BIN)/python -m benchmarks.$$name $(LOCOMO) $(BEAM:%=--beam %) $(MEMDAILY:%=--memdaily %) --data-dir "$$data/db"; \
	done
ifneq ($(BEAM)$(RELEASED_CHECKOUT),)
	$(BIN)/python -m benchmarks.turn $(BEAM:%=--beam %) $(RELEASED_CHECKOUT:%=--released %) $(if $(BEAM),$(CHARTS:%=--chart %/turn.svg))
endif
ifdef RELEASED_CHECKOUT
	$(BIN)/python -m benchmarks.storing $(RELEASED_CHECKOUT)
endif
ifdef LOCOMO
	$(BIN)/python -m benchmarks.speed --quality $(LOCOMO)
	$(BIN)/python -m benchmarks.summaries $(LOCOMO)
endif

# Linux only.
bench-load: install
	$(BIN)/python -m benchmarks.overload
	$(BIN)/python -m benchmarks.backlog
	$(BIN)/python -m benchmarks.neighbours
	$(BIN)/python -m benchmarks.linearity

lint: .venv/.dev $(BUF)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BUF) lint
	$(BUF) format --diff --exit-code
	$(BUF) breaking --against protos/released.binpb

lint-clients:
	set -e; for client in $(CLIENTS); do $(MAKE) -C clients/$$client lint; done

generate: generate-python generate-clients

# Maven generates the Java stubs in every build.
generate-clients:
	set -e; for client in $(filter-out java,$(CLIENTS)); do $(MAKE) -C clients/$$client generate; done

check-generated: generate
	@test -z "$$(git status --porcelain -- clients $(PROTO_COMMENTS))" || { git status --short -- clients $(PROTO_COMMENTS); echo "Generated code has drifted: run make generate, and commit." >&2; exit 1; }

generate-python: $(BUF)
	rm -f clients/python/recalld/v1/*_pb2*
	$(BUF) generate
	$(BUF) build --exclude-imports --as-file-descriptor-set --output $(PROTO_COMMENTS)
	.tools/bin/python -m grpc_tools.protoc -Iprotos --grpc_python_out=clients/python protos/recalld/v1/*.proto

release-api: $(BUF)
	$(BUF) build --exclude-source-info --output protos/released.binpb

update-pins: .venv/.dev
	$(PIN) --extra dev pyproject.toml -o constraints.txt
	$(PIN) --resolution lowest-direct --group smoke --extra cli $(PROJECTS) -o constraints-oldest.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "recalld needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# The server brings a copy of the client, which the second command replaces with its sources.
.venv/.installed: $(PROJECTS) | $(BIN)/python
	$(PIP_INSTALL) --editable .
	$(PIP_INSTALL) --no-deps --editable clients/python
	@touch $@

.venv/.dev: $(PROJECTS) constraints.txt | $(BIN)/python
	$(PIP_INSTALL) --editable '.[dev]' -c constraints.txt
	$(PIP_INSTALL) --no-deps --editable clients/python
	@touch $@ .venv/.installed

# pip reads dependency groups since 25.1.
$(BUF):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet --disable-pip-version-check 'pip>=25.1'
	.tools/bin/python -m pip install --quiet --disable-pip-version-check --group generate
