#!/bin/sh
# Stands in for protoc, which etcd-client's build script runs. Where there is none, it installs protox, a compiler
# written in Rust that takes the same arguments, into .tools.
set -eu

if command -v protoc >/dev/null 2>&1; then
    exec protoc "$@"
fi

root=$(cd "$(dirname "$0")/.." && pwd)/.tools/protox
if [ ! -x "$root/bin/protox" ]; then
    # The build that is waiting for this holds the lock on its own target folder, and may be for another platform.
    env -u CARGO_BUILD_TARGET -u CARGO_ENCODED_RUSTFLAGS -u RUSTC_WORKSPACE_WRAPPER \
        "${CARGO:-cargo}" install protox --version 0.10.0 --features bin --locked --debug --quiet \
        --root "$root" --target-dir "$root/target" >&2
    rm -rf "$root/target"
fi
exec "$root/bin/protox" "$@"
