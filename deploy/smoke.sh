# shellcheck shell=bash
# What the smoke tests share. It takes the Compose file, and the folder of binaries if one was given.
binaries=$(realpath -m "${2:-${CARGO_TARGET_DIR:-$(dirname "$0")/../target}/debug}") file=$1
cd "$(dirname "$0")" || exit

export COMPOSE_PROJECT_NAME=sheaf-smoke-$$ SHEAF_IMAGE=sheaf-smoke-$$
if docker compose version >/dev/null 2>&1; then plugin=(docker compose); else plugin=(docker-compose); fi
compose() { "${plugin[@]}" --progress quiet -f "$file" "$@"; }

fail() { echo "FAILED: $*" >&2; exit 1; }
tidy() {
    [[ $? == 0 ]] || compose logs --tail 20 >&2 || true
    compose down --volumes || true
    docker image rm "$SHEAF_IMAGE" >/dev/null || true
    rm -rf .image
}

# Builds the image, with the static web chat from the folder that is given, if any.
build() {
    [[ -x $binaries/sheafd ]] || fail "there are no binaries in $binaries: run cargo build"
    docker info >/dev/null || fail "no Docker engine answers"
    trap tidy EXIT
    ./lay-out "$binaries" .image "$@"
    DOCKER_BUILDKIT=1 docker build --quiet --build-arg BINARIES=host -t "$SHEAF_IMAGE" -f Dockerfile .. >/dev/null
    echo "ok: the image has $(($(docker image inspect -f '{{.Size}}' "$SHEAF_IMAGE") / 1000000)) MB"
}
