# Usage: stage.sh PAGE FERMATA
#
# What every scene may use. It runs in a folder with the page's blocks, as block-1.sh and so on.
set -euxo pipefail
scenes=$(dirname "$0")
repository=$(realpath "$scenes/../../../../..")
PATH=$(dirname "$2"):$PATH
export FERMATA_PATIENCE=60s
ip link set lo up
mount -t tmpfs tmpfs /mnt
mount -t tmpfs tmpfs /srv
ln -s "$repository/examples" .

# Runs a block, or those of its lines that the second argument names, as in `2,3`.
block() {
  sed -n "${2:-}p" "block-$1.sh" | tee -a ran >lines.sh
  . ./lines.sh
}

# The reader gives each node a terminal of its own.
fermata() {
  if [[ $1 == node ]]; then
    "$(type -P fermata)" "$@" >>node.log 2>&1 &
  else
    command fermata "$@"
  fi
}

# Stops the node that was started last, and starts one with an empty data folder.
found_anew() {
  kill $! && wait $!
  rm -r fermata-data
  fermata node
}

# Waits until a command prints a line that matches the first argument.
prints() { until "${@:2}" | grep -- "$1"; do sleep 0.1; done; }

. "$scenes/$1.sh"
