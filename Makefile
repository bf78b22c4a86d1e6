# `make run` collects log files into Parquet, and `make test` runs every test. Both do their own set-up.

FROM ?= examples/logs
OUTPUT ?= lake
TRAWL := $(or $(CARGO_TARGET_DIR),target)/release/trawl

export PATH := $(PATH):$(CURDIR)/.tools/bin:$(HOME)/.cargo/bin

.PHONY: run build dist reference test bench chaos fuzz cluster cluster-stop lint tools rust

run: build
	$(TRAWL) run --from '$(FROM)' --output '$(OUTPUT)' --format parquet

build: rust
	cargo build --release --locked

# An archive and a .deb. With BINARY=PATH, of that binary.
DIST ?= dist
dist: $(if $(BINARY),,build)
	scripts/dist.sh '$(or $(BINARY),$(TRAWL))' '$(DIST)'

# The JSON Schema and the configuration reference, from the types.
reference: rust
	$(or $(BINARY),cargo run --locked --quiet --) schema >docs/trawl.schema.json
	python3 scripts/reference.py <docs/trawl.schema.json >docs/reference.md

test: rust tools
	AWS_EC2_METADATA_DISABLED=true cargo test --workspace --locked --no-fail-fast

# Every benchmark but the soak, or those named in ONLY.
bench: build tools .tools/peers/installed
	PEERS_PYTHON='$(CURDIR)/.tools/peers/bin/python' cargo run --release --locked -p trawl-integration-tests -- --trawl '$(TRAWL)' $(ONLY)

.tools/peers/installed: integration-tests/peers/requirements.txt
	python3 -m venv .tools/peers
	.tools/peers/bin/pip install --quiet --requirement $<
	touch $@

# The fault test at full length. SEED=N repeats a run.
FAULTS ?= 500
chaos: rust tools
	CHAOS_FAULTS=$(FAULTS) CHAOS_SEED=$(or $(SEED),$$(date +%s)) CLUSTER_LOG='$(abspath $(dir $(TRAWL))../chaos.log)' \
	cargo test --workspace --locked --test integration chaos:: -- --nocapture

# The parsers' property tests at length. SEED=N repeats a run.
CASES ?= 2000
fuzz: rust
	export PROPTEST_CASES=$(CASES) PROPTEST_RNG_SEED=$(or $(SEED),$$(date +%s)); echo "seed $$PROPTEST_RNG_SEED"; \
	cargo test --workspace --locked --lib --no-fail-fast -- \
		js_regex:: tests::rewriting tests::searches tests::splicing tests::timestamps time:: tests::files:: tests::placeholders tests::times \
		json:: read::tests::oracles read::tests::properties link_header:: json_walk:: tests::paths tests::statements

cluster: build tools
	TRAWL='$(abspath $(TRAWL))' deploy/local-cluster.sh start

cluster-stop:
	deploy/local-cluster.sh stop

lint: rust tools
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	buf lint proto
	tsc --project services/inspector --checkJs --noEmit
	oxlint --deny-warnings --deny suspicious services/inspector/assets
	git ls-files '*.sh' .ci/run deploy/debian | xargs shellcheck
	ruff check . && ruff format --check $$(git ls-files '*.py')
	PYTHON=$$(dirname "$$(realpath "$$(command -v python-grpc-tools-protoc)")")/python3 examples/python/generate.sh .tools/python-client
	mypy $$(git ls-files '*.py')
	python3 scripts/reference.py <docs/trawl.schema.json | cmp - docs/reference.md || { echo 'Run `make reference`.' >&2; exit 1; }
	helm lint --strict --quiet deploy/helm/trawl --values deploy/helm/example-values.yaml

tools:
	scripts/test-tools.sh

rust:
	@command -v cargo >/dev/null || { echo "Trawl needs Rust 1.100 or later: see https://rustup.rs" >&2; exit 1; }
