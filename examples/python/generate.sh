#!/bin/sh
# Generates Trawl's Python client into a folder. It needs `pip install grpcio-tools`.
set -eu
out=${1:?usage: generate.sh FOLDER}
proto=$(dirname "$0")/../../proto
mkdir -p "$out"
"${PYTHON:-python3}" -m grpc_tools.protoc -I "$proto" --python_out="$out" --pyi_out="$out" --grpc_python_out="$out" \
    "$proto"/trawl/v1/*.proto
