# shellcheck shell=bash
# Helpers for the scripts that install and start what the tests need. Source this file.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Every clone of one user shares the cache.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/usher-dev
export PATH=$root/.tools/bin:$PATH

say() { echo "usher: $*" >&2; }
die() { say "$@"; exit 1; }
has() { command -v "$1" >/dev/null; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# digest FILE prints a short hash, to name a cache entry after what it was made from.
digest() { git hash-object "$1" | cut -c1-12; }

# once DIR COMMAND... runs COMMAND in a new, empty DIR, unless an earlier run finished there.
once() {
  local dir=$1
  shift
  [ ! -e "$dir/.done" ] || return 0
  mkdir -p "$(dirname "$dir")"
  (
    if has flock; then flock 9; fi
    [ ! -e "$dir/.done" ] || exit 0
    rm -rf "$dir"
    mkdir "$dir"
    cd "$dir" || exit
    "$@" >&2
    touch "$dir/.done"
  ) 9>"$dir.lock"
}

# apt_get ARGS... runs apt-get without questions, on package lists that are fresh.
apt_get() {
  has apt-get || die "this machine has no apt-get; install by other means: ${*:2}"
  if [ -z "${apt_fresh:-}" ]; then as_root apt-get update -qq >&2; fi
  apt_fresh=1
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends -o DPkg::Lock::Timeout=600 "$@" >&2
}

apt_install() {
  say "installing with apt-get: $*"
  apt_get install "$@"
}

# conda_env DIR SPEC... installs conda-forge programs into DIR/env.
conda_env() {
  local dir=$1
  shift
  once "$dir" conda_create "$@"
}

conda_create() {
  has micromamba || die "micromamba is needed to install $* from conda-forge; see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  say "installing from conda-forge into $PWD: $*"
  micromamba create -y -q -r "$cache/mamba" -p "$PWD/env" -c conda-forge "$@"
}

# npm_env DIR FROM installs exactly the packages of FROM/package-lock.json into DIR/node_modules.
npm_env() { once "$1" npm_ci "$2"; }

npm_ci() {
  say "installing the npm packages of $1/package-lock.json into $PWD"
  cp "$1/package.json" "$1/package-lock.json" .
  npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
}

# deb_env DIR PACKAGE... unpacks Debian packages into DIR. They are not installed,
# so no service is set up or started.
deb_env() {
  local dir=$1
  shift
  once "$dir" deb_unpack "$@"
}

deb_unpack() {
  say "unpacking Debian's packages into $PWD: $*"
  apt_get -o APT::Sandbox::User=root download "$@"
  for deb in *.deb; do dpkg -x "$deb" .; done
}

# deb_libraries PACKAGE... installs those that are missing.
deb_libraries() {
  [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed)" = $# ] || apt_install "$@"
}
