BUF := .tools/bin/buf
INSTALL := GOBIN=$(CURDIR)/.tools go install

.PHONY: generate build lint test

generate: .tools/protoc-gen-go .tools/protoc-gen-go-grpc
	$(MAKE) -C ../.. $(BUF)
	../../$(BUF) generate

build:
	go build -o build/ ./examples/... ./internal/conformance
	go test -c -tags live -o build/live.test

lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt on: $$unformatted"; exit 1; }
	go mod tidy -diff
	go vet -tags live ./...

test:
	go test ./...

.tools/protoc-gen-go: Makefile
	$(INSTALL) google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12

.tools/protoc-gen-go-grpc: Makefile
	$(INSTALL) google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
