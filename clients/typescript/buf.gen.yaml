version: v2
inputs:
  - directory: ../../proto
    paths:
      - ../../proto/sheaf/daemon
      - ../../proto/sheaf/admin
plugins:
  - local: node_modules/.bin/protoc-gen-es
    out: src/gen
    opt:
      - target=ts
      - import_extension=js
clean: true
