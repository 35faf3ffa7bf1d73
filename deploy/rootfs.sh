#!/usr/bin/env bash
# rootfs.sh BINARY FOLDER: gathers all that the image holds, from this machine.
# That is the node, its libraries, and the authorities for HTTPS.
set -euo pipefail
binary=$1 root=$2

mkdir -p "$root"/{usr/bin,var/empty,etc/ssl/certs}
install -s "$binary" "$root/usr/bin/fermata"
ldd "$root/usr/bin/fermata" | grep -o '/[^ ]*' | sort -u |
  xargs cp --parents --dereference --target-directory "$root"
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/"
echo 'fermata:x:65532:65532::/data:' >"$root/etc/passwd"
chmod -R u=rwX,go=rX "$root"
