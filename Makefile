# `make run` collects log files into Parquet, and `make test` runs every test. Both do their own set-up.

FROM ?= examples/logs
OUTPUT ?= lake
TRAWL := $(or $(CARGO_TARGET_DIR),target)/release/trawl

export PATH := $(PATH):$(CURDIR)/.tools/bin:$(HOME)/.cargo/bin

.PHONY: run build test lint tools rust

run: build
	$(TRAWL) run --from '$(FROM)' --output '$(OUTPUT)' --format parquet

build: rust
	cargo build --release --locked

test: rust tools
	AWS_EC2_METADATA_DISABLED=true cargo test --workspace --locked --no-fail-fast

lint: rust tools
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	buf lint proto
	git ls-files '*.sh' .ci/run | xargs shellcheck

tools:
	scripts/test-tools.sh

rust:
	@command -v cargo >/dev/null || { echo "Trawl needs Rust 1.95 or later: see https://rustup.rs" >&2; exit 1; }
