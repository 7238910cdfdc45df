# shellcheck shell=bash
# What the scripts of this folder share. They run in the checkout, with its .venv for tools.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
tools=$checkout/.venv/bin

# Downloads are kept here between runs. It is safe to delete.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ohhell-ci
mkdir -p "$cache"
scratch=$(mktemp -d)
trap 'wait; chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT

export NUMBA_CACHE_DIR=${NUMBA_CACHE_DIR:-$scratch/compiled}
export PIP_COMPILE=0  # most of what is installed is never imported
unset PYTHONDONTWRITEBYTECODE  # or every process would compile torch's source again
unset PYTHONPATH OHHELL_JIT

# debian PACKAGE...: installs those that are missing.
debian() {
    dpkg -s "$@" >/dev/null 2>&1 && return
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@"
}

# conda NAME SPEC...: makes $cache/NAME from conda-forge, unless it was made from the same specs.
conda() {
    local prefix=$cache/$1
    shift
    [ "$(cat "$prefix/specs" 2>/dev/null)" = "$*" ] && return
    if ! command -v micromamba >/dev/null; then
        echo "This check gets its Python with micromamba, which is not on the PATH. Install it:" >&2
        echo "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
        exit 2
    fi
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
    echo "$*" >"$prefix/specs"
}

# Builds the wheel by way of the sdist, into $scratch/dist.
build_wheel() {
    "$tools/python" -m build --outdir "$scratch/dist" >"$scratch/build.log" 2>&1 ||
        { cat "$scratch/build.log"; exit 1; }
}
