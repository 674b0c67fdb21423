#!/bin/sh
# Builds the image without Docker or a registry, and runs the README's job in it as a user other than root.
# Usage: build.sh [FILE]   FILE receives the image, for `docker load` or `apptainer build`.
# It needs root, Debian's mmdebstrap and buildah, and about 8 GB in $TMPDIR, which it gives back.
set -eu
[ "$(id -u)" = 0 ] || { echo "build.sh needs root, to make a base system." >&2 && exit 1; }
archive=${1:+$(realpath -m "$1")}
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export BUILDAH_ISOLATION=chroot STORAGE_DRIVER=vfs
buildah() { command buildah --root "$scratch/storage" --runroot "$scratch/run" "$@"; }

mmdebstrap --quiet --variant=minbase bookworm "$scratch/base.tar"
base=$(buildah from scratch)
buildah add --quiet "$base" "$scratch/base.tar" /
buildah commit --quiet --rm "$base" localhost/base

# pip reaches its index as it does outside.
set -- --build-arg BASE=localhost/base
[ -z "${PIP_INDEX_URL-}" ] || set -- "$@" --build-arg PIP_INDEX_URL
[ -z "${PIP_CERT-}" ] || set -- "$@" --volume "$PIP_CERT:/run/pip.crt:ro" --build-arg PIP_CERT=/run/pip.crt
buildah bud "$@" --tag localhost/feat .

mkdir "$scratch/data"
cp -R configs examples "$scratch/data"
chown -R 12345 "$scratch/data"
container=$(buildah from localhost/feat)
inside() { buildah run --user 12345:12345 --volume "$scratch/data:/data" "$container" "$@"; }
inside feat run configs/concrete.yaml
[ -s "$scratch/data/runs/concrete/model.json" ] || { echo "The job wrote no model." >&2 && exit 1; }
# Without a driver, this is as far as the image's CUDA can be taken.
inside env CUPY_CACHE_DIR=/tmp/cupy python -c "import cupy; print('NVRTC', cupy.cuda.nvrtc.getVersion())"
inside du -sh /opt/feat
[ -z "$archive" ] || buildah push --quiet localhost/feat "docker-archive:$archive:feat:latest"
echo "build.sh: passed"
