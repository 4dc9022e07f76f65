# shellcheck shell=bash
# What the app scripts share. Each is run as
#
#   NAME.sh PORT DIR    serves the app on 127.0.0.1:PORT, with its data in DIR
#   NAME.sh             only installs it
#
# and has one account: ada, with the password below.
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib.sh"

password='Tr1cky-pass phrase!'
port=${1:-}
dir=${2:-}

# enter ends a run that only installs, and otherwise moves into DIR.
enter() {
  [ -n "$port" ] || exit 0
  mkdir -p "${dir:?give a folder after the port}"
  cd "$dir"
  dir=$PWD
  export HOME=$dir
}
