.PHONY: bench build demo dist fuzz test-binaries test test-envoys test-faults test-gui test-kubernetes test-kuma \
  test-limits test-openapi test-transparent simulate soak record-databases test-databases lint-deploy lint-gui lint

build:
	cargo build --locked --workspace

# A release build, since the demo shows how long changes take. `make demo ARGS=--keep` leaves the mesh running.
demo:
	cargo build --locked --release -p ursa
	@envoy=$$(scripts/envoy) && $${CARGO_TARGET_DIR:-target}/release/ursactl demo --envoy "$$envoy" $(ARGS)

# An archive of the programs, and the chart, in dist/.
dist:
	cargo build --locked --release -p ursa
	scripts/dist $${CARGO_TARGET_DIR:-target}/release

# About a quarter of an hour. `make bench ARGS="--peer path/to/kuma-cp"` measures another control plane in the same run.
bench:
	cargo build --locked --release -p ursa -p ursa-bench
	@scripts/postgres
	$${CARGO_TARGET_DIR:-target}/release/ursa-bench $${CARGO_TARGET_DIR:-target}/release/ursa-cp $(ARGS)

# With the tests' features, so that the binaries and the tests share one build of every dependency.
test-binaries:
	cargo test --locked --workspace --no-run

# The tests start their own Postgres and Envoy.
test: test-binaries
	@scripts/postgres
	@scripts/envoy >/dev/null
	@scripts/grpcio >/dev/null
	cargo test --locked --workspace

# The parsers, on many more seeds than `make test` tries. `make fuzz SEEDS=2000..4000` tries others.
fuzz:
	SEEDS=$(or $(SEEDS),0..2000) cargo test --locked --workspace --lib --test suite fuzz

# The tests that turn on Envoy's version, on the oldest and the newest Envoy that is supported.
test-envoys: test-binaries
	for end in oldest newest; do \
	  ENVOY_VERSION=$$end scripts/envoy && ENVOY_VERSION=$$end cargo test --locked --workspace --test suite -- \
	    any_policy:: examples:: multizone:: telemetry:: xds:: || exit; \
	done

# Kills, stalls, restores and broken links, under traffic. Linux only. They mostly wait, so several run at once.
test-faults: test-binaries
	@scripts/postgres
	@scripts/fault-tools
	cargo test --locked --workspace --test faults -- --test-threads=4

# The web UI in Chromium, against global and two zones. `SCREENSHOTS=folder` keeps a picture of each page.
test-gui: test-binaries
	@chromium=$$(scripts/gui-tools browser) && envoy=$$(scripts/envoy) && CHROMIUM="$$chromium" ENVOY="$$envoy" \
	  URSA_BINARIES=$${CARGO_TARGET_DIR:-target}/debug node --test --test-reporter=spec crates/gui/browser-tests/*.test.js

# Churn, kills and 60 s certificates under traffic. `make soak SOAK_SECONDS=300` is a shorter one.
SOAK_SECONDS ?= 1800
soak: test-binaries
	@scripts/postgres
	SOAK_SECONDS=$(SOAK_SECONDS) cargo test --locked --workspace --test faults -- --ignored --nocapture soak::

# This version's databases, which every later one must open. See e2e/databases/README.md.
record-databases: test-binaries
	cargo test --locked --workspace --test suite -- --ignored upgrade::record

test-databases: test-binaries
	@scripts/postgres
	cargo test --locked --workspace --test suite -- --ignored upgrade::every_database

# On a real API server.
test-kubernetes: test-binaries
	@scripts/kubernetes >/dev/null
	@scripts/envoy >/dev/null
	cargo test --locked --workspace --test kubernetes

# Beside Kuma 2.14, whose kuma-cp, kuma-dp and kumactl are in the folder KUMA_BIN. It takes root, to run with no network.
test-kuma:
	@test -x "$(KUMA_BIN)/kuma-cp" || { echo "KUMA_BIN must name a folder with kuma-cp, kuma-dp and kumactl" >&2; exit 1; }
	@scripts/postgres
	@scripts/kubernetes >/dev/null
	@scripts/envoy >/dev/null
	cargo build --locked --workspace --bins --test kuma
	KUMA_BIN="$$(realpath "$(KUMA_BIN)")" scripts/isolated \
	  cargo test --locked --offline --workspace --test kuma -- --test-threads=2 $(ARGS)

# With real iptables, in network namespaces of their own. It takes root.
test-transparent: test-binaries
	cargo test --locked --workspace --test suite -- --ignored transparent::

# Input beyond the limits, against a cap on memory. `FULL_SIZE=1` tries the default limits.
test-limits: test-binaries
	cargo test --locked --workspace --test suite -- --ignored limits::

# Random requests to every route, judged by the OpenAPI document. `ARGS="--seed 7 -n 50"` tries more.
test-openapi: test-binaries
	scripts/check-openapi $(ARGS)

# The quick seeds. `SEEDS=0..10000` is a long run, and `SEED=7` shows what one seed does.
simulate:
	cargo test --locked --workspace --test simulation -- $(if $(SEED),--replay $(SEED),$(if $(SEEDS),--seeds $(SEEDS)))

lint-deploy:
	scripts/lint-deploy

lint-gui:
	@scripts/gui-tools
	cd crates/gui && node_modules/.bin/biome ci --error-on-warnings && node_modules/.bin/tsc

# Beside `--tests` or `--all-targets`, cargo would skip the tests that run only by name.
lint: lint-gui
	cargo fmt --all --check
	cargo clippy --locked --workspace --lib --bins --tests -- --deny warnings
	cargo clippy --locked --workspace --test corpus --test faults --test kubernetes --test kuma --test simulation -- --deny warnings
	shellcheck .ci/run scripts/*
	ruff check e2e
	ruff format --check e2e
