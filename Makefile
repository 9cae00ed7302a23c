.PHONY: build demo test lint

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
	cargo test --locked --workspace

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --test corpus -- --deny warnings
	shellcheck .ci/run scripts/*
