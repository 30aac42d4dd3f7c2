BUF := .tools/bin/buf
BIN := node_modules/.bin
INSTALLED := node_modules/.package-lock.json

.PHONY: generate build lint test pack

generate: $(INSTALLED)
	$(MAKE) -C ../.. $(BUF)
	../../$(BUF) generate

build: $(INSTALLED)
	rm -rf dist build
	$(BIN)/tsc
	$(BIN)/tsc --project test

lint: build
	$(BIN)/biome ci --error-on-warnings

test: build
	node --test build/test/*.test.js

pack: build
	npm pack --silent --pack-destination build

$(INSTALLED): package.json package-lock.json
	npm ci --no-audit --no-fund
