# `buf breaking --against tests/compatibility/logs/0.1.0/schema.binpb`: logs, archives and clients of this version must stay readable.
version: v2
modules:
  - path: proto
breaking:
  use:
    - PACKAGE
