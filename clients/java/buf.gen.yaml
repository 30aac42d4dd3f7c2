# Paths are relative to this folder. `make generate` fetches the plugins that pom.xml pins.
version: v2
clean: true
# Names each file's class like PersistentMemoryProto, which can't clash with the client's own.
managed:
  enabled: true
  disable:
    - file_option: java_package
inputs:
  - directory: ../..
plugins:
  - protoc_builtin: java
    protoc_path: target/generators/protoc
    out: generated
  - local: target/generators/protoc-gen-grpc-java
    opt: "@generated=omit"
    out: generated
