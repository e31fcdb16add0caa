# One image with sheaf, sheafd and sheaf-relay, and no shell. It needs BuildKit, and the top of the
# repository as its context:
#
#   docker build -f deploy/Dockerfile -t sheaf .
#
# To take binaries that were built on the host instead:
#
#   cargo build --profile dist --features sheaf-relay/cluster
#   deploy/lay-out target/dist deploy/.image
#   docker build -f deploy/Dockerfile -t sheaf --build-arg BINARIES=host .
ARG BINARIES=builder

FROM rust:1.95-slim-bookworm AS builder
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --profile dist --locked --bins --features sheaf-relay/cluster \
    && deploy/lay-out target/dist /image

FROM scratch AS host
COPY deploy/.image /image

FROM ${BINARIES} AS binaries

FROM scratch
COPY --from=binaries /image/system /
COPY --from=binaries --chown=65532:65532 /image/writable /
USER 65532:65532
ENV PATH=/usr/local/bin SHEAF_HOME=/data
CMD ["sheaf", "--help"]
