version: v2
clean: true
inputs:
  - directory: ../../protos
managed:
  enabled: true
  override:
    - file_option: go_package
      value: recalld.dev/client/recalldv1
plugins:
  - local: .tools/protoc-gen-go
    out: recalldv1
    opt: module=recalld.dev/client/recalldv1
  - local: .tools/protoc-gen-go-grpc
    out: recalldv1
    opt: module=recalld.dev/client/recalldv1
