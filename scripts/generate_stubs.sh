#!/usr/bin/env bash
# Writes the Python stubs beside the .proto files. With --check, only fails if they are out of date.
set -euo pipefail
cd "$(dirname "$0")/.."

# Stubs from a newer generator would not load on the oldest protobuf that the package supports.
tools=.tools/protoc
if [[ ! -x $tools/bin/protoc-gen-mypy_grpc ]]; then
  "${PYTHON:-python3}" -m venv "$tools"
  "$tools/bin/pip" install --quiet grpcio-tools==1.71.2 mypy-protobuf==3.6.0
fi

fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
protoc() { PATH="$PWD/$tools/bin:$PATH" "$tools/bin/python" -m grpc_tools.protoc -I protos "$@"; }
protoc --python_out="$fresh" --mypy_out="quiet:$fresh" protos/querypick/v1/*.proto
protoc --grpc_python_out="$fresh" --mypy_grpc_out="quiet:$fresh" protos/querypick/v1/service.proto

case "${1:-}" in
  "") cp "$fresh"/querypick/v1/* protos/querypick/v1/ ;;
  --check)
    mkdir "$fresh/committed"
    cp protos/querypick/v1/*_pb2*.py* "$fresh/committed"
    diff -ru "$fresh/committed" "$fresh/querypick/v1" || {
      echo "The stubs are out of date: run scripts/generate_stubs.sh" >&2
      exit 1
    }
    ;;
  *)
    echo "usage: $0 [--check]" >&2
    exit 2
    ;;
esac
