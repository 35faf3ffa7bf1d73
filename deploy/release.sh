#!/usr/bin/env bash
# release.sh FOLDER: builds this commit for this machine, and puts its archive and checksum there.
# $FERMATA_BINARY names a build to use in place of a new release build.
set -euo pipefail
[[ $# == 1 ]] || { echo "usage: $0 FOLDER" >&2; exit 2; }
mkdir -p "$1"
out=$(realpath "$1") binary=${FERMATA_BINARY:+$(realpath "$FERMATA_BINARY")}
cd "$(dirname "$0")/.."

if [[ -z $binary ]]; then
  git diff --quiet HEAD || { echo "commit your changes first" >&2; exit 1; }
  cargo build --release --locked
  binary=${CARGO_TARGET_DIR:-target}/release/fermata
fi
name=$("$binary" --version | tr ' ' -)-$(rustc --print host-tuple)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/$name/completions"
install -s "$binary" "$work/$name/fermata"
git archive HEAD README.md docs examples schema proto/fermata deploy/helm | tar -x -C "$work/$name"
for shell in bash fish zsh; do "$binary" completions $shell >"$work/$name/completions/fermata.$shell"; done

tar -czf "$out/$name.tar.gz" -C "$work" "$name"
cd "$out"
shasum -a 256 "$name.tar.gz" >"$name.tar.gz.sha256"
echo "$out/$name.tar.gz"
