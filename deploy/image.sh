#!/usr/bin/env bash
# image.sh TAG ARCHIVE: builds the image on this Linux machine with buildah, and pulls nothing.
# $FERMATA_BINARY names a build to use in place of a new release build.
set -euo pipefail
[[ $# == 2 ]] || { echo "usage: $0 TAG ARCHIVE, such as localhost/fermata:dev fermata.tar" >&2; exit 2; }
tag=$1 archive=$(realpath -m "$2") deploy=$(dirname "$(realpath "$0")")
hash buildah || { echo "install it, as with: apt install buildah" >&2; exit 1; }

if [[ -z ${FERMATA_BINARY:-} ]]; then
  cd "$deploy/.."
  cargo build --release --locked
  FERMATA_BINARY=${CARGO_TARGET_DIR:-target}/release/fermata
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$deploy/rootfs.sh" "$FERMATA_BINARY" "$work/rootfs"

# Its own store, which needs no overlay mounts and leaves nothing behind.
buildah=(buildah --root "$work/store" --runroot "$work/run" --storage-driver vfs)
"${buildah[@]}" build --quiet --isolation chroot --pull-never --build-context "rootfs=$work/rootfs" \
  --file "$deploy/Dockerfile" --tag "$tag" "$work/rootfs"
rm -f "$archive"
"${buildah[@]}" push --quiet "$tag" "docker-archive:$archive:$tag"
