# One image with sheaf, sheafd, sheaf-relay and the static web chat, and no shell. It needs BuildKit,
# and the top of the repository as its context:
#
#   docker build -f deploy/Dockerfile -t sheaf .
#
# To take binaries that were built on the host instead:
#
#   cargo build --profile dist --features sheaf-relay/cluster
#   make web
#   deploy/lay-out target/dist deploy/.image clients/web/dist
#   docker build -f deploy/Dockerfile -t sheaf --build-arg BINARIES=host .
ARG BINARIES=builder

FROM node:22-bookworm-slim AS node

FROM rust:1.95-slim-bookworm AS page
COPY --from=node /usr/local /opt/node
ENV PATH=/opt/node/bin:$PATH
RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends clang llvm make \
    && rustup target add wasm32-unknown-unknown
WORKDIR /src
COPY . .
RUN --mount=type=cache,id=sheaf-page-registry,target=/usr/local/cargo/registry \
    --mount=type=cache,id=sheaf-page-target,target=/src/target \
    make web

FROM rust:1.95-slim-bookworm AS builder
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --profile dist --locked --bins --features sheaf-relay/cluster \
    && deploy/lay-out target/dist /image
COPY --from=page /src/clients/web/dist /image/system/usr/local/share/sheaf/web

FROM scratch AS host
COPY deploy/.image /image

FROM ${BINARIES} AS binaries

FROM scratch
COPY --from=binaries /image/system /
COPY --from=binaries --chown=65532:65532 /image/writable /
USER 65532:65532
ENV PATH=/usr/local/bin SHEAF_HOME=/data
CMD ["sheaf", "--help"]
