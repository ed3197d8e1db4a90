#!/usr/bin/env bash
# Installs alphalode outside the checkout, from the built wheel and from a git URL, with the README's command, and runs
# the demo with each.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
uv build --quiet --wheel --out-dir "$scratch/dist" "$checkout"
cd "$scratch"

# pyenv's shims answer only for the versions that are named. 3.15 comes first, as on a machine where it is the default.
printf '3.15\n3.14\n' >.python-version

run_demo() {
  UV_TOOL_DIR="$scratch/$1/tools" UV_TOOL_BIN_DIR="$scratch/$1/bin" uv tool install --quiet --python 3.14 "$2"
  ALPHALODE_HOME="$scratch/$1/home" "$1/bin/alphalode" demo --json 2>"$1.log" >"$1.json" || { cat "$1.log"; exit 1; }
  "$1/tools/alphalode/bin/python" -c "
import json
accepted = json.load(open('$1.json'))['accepted']
assert accepted
print('$1:', accepted, 'accepted')"
}

run_demo wheel "$(echo "$scratch"/dist/*.whl)"
run_demo git "git+file://$checkout"
