# Every image, as a target: ursa-cp, ursa-dp, ursa-init and ursactl. From the project's root:
#   docker build -f deploy/docker/Dockerfile --target ursa-cp -t ursa-cp .
ARG ENVOY_VERSION=1.38.2

FROM envoyproxy/envoy:v${ENVOY_VERSION} AS envoy

FROM rust:1.95.0-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --locked --release -p ursa \
    && install -D -t /out target/release/ursa-cp target/release/ursa-dp target/release/ursactl

FROM debian:bookworm-slim AS base
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
RUN useradd --uid 65532 --no-log-init --create-home --home-dir /var/lib/ursa ursa \
    && useradd --uid 5678 --no-log-init --no-create-home --home-dir /tmp ursa-dp

FROM base AS ursa-cp
COPY --from=build /out/ursa-cp /usr/bin/
ENV URSA_GENERAL_WORK_DIR=/var/lib/ursa
USER 65532:65532
EXPOSE 5678 5680 5681 5682 5685
ENTRYPOINT ["/usr/bin/ursa-cp"]
CMD ["run"]

FROM base AS ursa-dp
COPY --from=envoy /usr/local/bin/envoy /usr/bin/
COPY --from=build /out/ursa-dp /usr/bin/
USER 5678:5678
ENTRYPOINT ["/usr/bin/ursa-dp"]
CMD ["run"]

# It stays root, to change the pod's rules.
FROM base AS ursa-init
# Debian keeps only the newest version of a package, so a pinned one would soon stop building.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends iproute2 iptables \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/ursactl /usr/bin/
ENTRYPOINT ["/usr/bin/ursactl"]
CMD ["install", "transparent-proxy"]

FROM base AS ursactl
COPY --from=build /out/ursactl /usr/bin/
USER 65532:65532
ENTRYPOINT ["/usr/bin/ursactl"]
