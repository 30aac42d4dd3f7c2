# Python messages and type stubs. Each other language has a template beside its client.
version: v2
plugins:
  - protoc_builtin: python
    protoc_path: [.tools/bin/python, -m, grpc_tools.protoc]
    out: clients/python
  - local: .tools/bin/protoc-gen-mypy
    opt: quiet
    out: clients/python
  - local: .tools/bin/protoc-gen-mypy_grpc
    opt: quiet
    out: clients/python
