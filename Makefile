PYTHON ?= python3
BIN := .venv/bin
BUF := .tools/bin/buf

.PHONY: install run test lint generate generate-python

install: .venv/.installed

run: install
	$(BIN)/recalld serve $(ARGS)

test: .venv/.dev
	$(BIN)/pytest -n 2 $(ARGS)

lint: .venv/.dev $(BUF)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BUF) lint
	$(BUF) format --diff --exit-code

generate: generate-python

generate-python: $(BUF)
	rm -f clients/python/recalld/v1/*_pb2*
	$(BUF) generate
	.tools/bin/python -m grpc_tools.protoc -Iprotos --grpc_python_out=clients/python protos/recalld/v1/*.proto

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "recalld needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/.installed

# Stubs refuse a protobuf runtime older than their generator, so the generator stays at 5.29.
$(BUF):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet --disable-pip-version-check buf-bin==1.75.0 grpcio-tools==1.70.0 mypy-protobuf==3.7.0
