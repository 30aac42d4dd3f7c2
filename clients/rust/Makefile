ROOT := ../..
BUF := $(ROOT)/.tools/bin/buf

.PHONY: generate build lint test

generate: $(BUF)
	mkdir -p target src/generated
	$(BUF) build $(ROOT) --as-file-descriptor-set --output target/descriptors.binpb
	cargo build --quiet --package recalld-generator
	rm -f src/generated/*.rs
	cargo run --quiet --package recalld-generator -- target/descriptors.binpb src/generated

build:
	cargo build --quiet --examples

lint:
	cargo fmt --all --check
	cargo clippy --quiet --workspace --all-targets -- -D warnings

test:
	cargo test --quiet --lib

$(BUF):
	$(MAKE) -C $(ROOT) .tools/bin/buf
