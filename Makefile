.PHONY: build test lint

build:
	cargo build --locked --workspace

# The tests start their own Postgres and Envoy, and the end-to-end ones run the binaries that `build` makes.
test: build
	@scripts/postgres
	@scripts/envoy >/dev/null
	cargo test --locked --workspace

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --test corpus -- --deny warnings
	shellcheck .ci/run scripts/*
