# shellcheck shell=bash
# What scripts/build and scripts/test share. Progress goes to stderr: stdout belongs to the program that runs next.

set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/millrace

# The embedded ClickHouse, as its makers publish it.
chdb_package=@chdb/lib-linux-x64-gnu@26.7.3-stable.1
chdb_sha256=c0d32b129e988f2b9a9a31c9141aecf5e1e2453f9a079efc4d36ab8e3f92b2ad
chdb=$cache/chdb-26.7.3/libchdb.so

say() { printf '==> %s\n' "$*" >&2; }

die() {
    say "$*"
    exit 1
}

# install_packages NAME...: those of them that are missing.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        say "This is not Debian; going on in the hope that these are installed: $*"
        return
    fi
    local name missing=() as_root=()
    local installed=$'\n'
    installed+=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n')$'\n'
    for name; do
        [[ $installed == *$'\n'"installed $name"$'\n'* ]] || missing+=("$name")
    done
    ((${#missing[@]} > 0)) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "There is no sudo. As root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "Installing with ${as_root[*]:+sudo }apt-get${as_root[*]:+ (sudo is used for nothing else)}: ${missing[*]}"
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    "${apt[@]}" update >&2 || say "Some package lists could not be updated; trying with those there are"
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# install_listed build|test
install_listed() {
    local names
    mapfile -t names < <(awk -v use="$1" '$1 == use { print $2 }' "$root/scripts/packages.txt")
    install_packages "${names[@]}"
}

# Puts the programs of the packages listed under `unpack` in $cache/unpacked, unless they are installed.
unpack_listed() (
    mkdir -p "$cache/unpacked"
    work=$(mktemp -d "$cache/fetch.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    while read -r use name; do
        [[ $use == unpack && ! -e $cache/unpacked/$name ]] || continue
        ! command -v "$name" >/dev/null || continue
        say "Unpacking $name into $cache/unpacked"
        if ! apt-get -qq download "$name" >&2; then
            # The system's package lists are missing or old, and these need no root.
            mkdir -p lists/partial
            own_lists=(-o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work")
            apt-get -qq "${own_lists[@]}" update >&2
            apt-get -qq "${own_lists[@]}" download "$name" >&2
        fi
        dpkg-deb --extract "$name"_*.deb "$name"
        mv "$name"/usr/bin/* "$cache/unpacked"
    done <"$root/scripts/packages.txt"
)

fetch_chdb() (
    [[ ! -e $chdb ]] || exit 0
    if [[ $(uname -m) != x86_64 ]]; then
        say "The embedded ClickHouse is fetched for x86-64 only. Give millrace a server, or set MILLRACE_CHDB."
        exit 0
    fi
    command -v npm >/dev/null || install_packages npm
    say "Fetching the embedded ClickHouse (180 MB; 570 MB unpacked) into $cache"
    mkdir -p "$(dirname "$chdb")"
    work=$(mktemp -d "$cache/fetch.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    archive=$(npm pack --ignore-scripts --no-update-notifier --loglevel error --cache npm "$chdb_package")
    sha256sum --check --status <<<"$chdb_sha256  $archive" || die "$archive does not have the expected checksum"
    tar -xzf "$archive" package/libchdb.so
    mv package/libchdb.so "$chdb"
)

# configure NAME [CMAKE_OPTION]...: sets up build/NAME.
configure() {
    local folder=$root/build/$1
    shift
    [[ -e $folder/build.ninja ]] || cmake -S "$root" -B "$folder" -G Ninja --log-level WARNING "$@" >&2
}

# compile NAME TARGET...
compile() { ninja -C "$root/build/$1" -j "$(nproc)" "${@:2}" >&2; }
