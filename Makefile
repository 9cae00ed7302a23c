.PHONY: build demo test test-envoys lint

build:
	cargo build --locked --workspace

# A release build, since the demo shows how long changes take. `make demo ARGS=--keep` leaves the mesh running.
demo:
	cargo build --locked --release -p ursa
	@envoy=$$(scripts/envoy) && $${CARGO_TARGET_DIR:-target}/release/ursactl demo --envoy "$$envoy" $(ARGS)

# The tests start their own Postgres and Envoy, and the end-to-end ones run the binaries that `build` makes.
test: build
	@scripts/postgres
	@scripts/envoy >/dev/null
	@scripts/grpcio >/dev/null
	cargo test --locked --workspace

# The end-to-end tests again, on the oldest and the newest Envoy that is supported.
test-envoys: build
	for end in oldest newest; do \
	  ENVOY_VERSION=$$end scripts/envoy && ENVOY_VERSION=$$end cargo test --locked --workspace --test suite || exit; \
	done

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --test corpus -- --deny warnings
	shellcheck .ci/run scripts/*
	ruff check e2e
	ruff format --check e2e
