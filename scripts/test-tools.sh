#!/bin/sh
# Installs whichever of the programs that the tests run are missing, so that .tools/bin has them.
set -eu

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
# A Node.js of our own is installed only where the system's is too old, so it goes first.
PATH=$tools/conda/nodejs/bin:$PATH:$tools/bin

has() {
    command -v "$1" >/dev/null 2>&1
}

apt_install() {
    as_root=
    [ "$(id -u)" = 0 ] || as_root="sudo -n"
    has apt-get && $as_root apt-get update -qq &&
        $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

node_version=26
has_node() {
    has node && has npm && [ "$(node --print 'parseInt(process.versions.node)')" -ge $node_version ]
}

has_postgres() {
    for server in /usr/lib/postgresql/*/bin/postgres; do
        [ -x "$server" ] && return
    done
    has postgres
}

# Root's tests run Postgres as another user, who may be unable to enter this checkout.
if ! has_postgres && [ "$(id -u)" = 0 ] && has apt-get; then
    { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql; } ||
        echo "apt-get could not install postgresql; trying conda-forge" >&2
fi

# conda-forge has no MariaDB server. Debian's core packages install one without starting it.
if ! has mariadbd && [ ! -x /usr/sbin/mariadbd ]; then
    if ! apt_install mariadb-server-core mariadb-client-core; then
        echo "The tests need MariaDB's mariadbd and mariadb-install-db on PATH (Debian package mariadb-server-core)." >&2
        exit 1
    fi
fi

# conda-forge has no Chromium.
if ! has chromium || ! has chromedriver; then
    if ! apt_install chromium chromium-driver; then
        echo "The tests need chromium and chromedriver on PATH (Debian packages chromium and chromium-driver)." >&2
        exit 1
    fi
fi

if ! has haproxy && [ ! -x /usr/sbin/haproxy ] && ! apt_install haproxy; then
    echo "The tests need haproxy on PATH (Debian package haproxy)." >&2
    exit 1
fi

# Each missing program, as PROGRAM:PACKAGE.
set --
has_postgres || set -- postgres:postgresql
has_node || set -- "$@" "node:nodejs=$node_version"
for wanted in etcd:etcd minio:minio-server duckdb:duckdb-cli grpcurl:grpcurl buf:buf shellcheck:shellcheck \
    curl:curl jq:jq openssl:openssl helm:kubernetes-helm docker-compose:docker-compose \
    ruff:ruff mypy:mypy python3:python python-grpc-tools-protoc:grpcio-tools; do
    has "${wanted%:*}" || set -- "$@" "$wanted"
done

installer=$(command -v micromamba || command -v mamba || command -v conda || true)
if [ $# -gt 0 ] && [ -z "$installer" ]; then
    echo "The tests need these programs on PATH:" >&2
    for wanted; do
        echo "  ${wanted%:*} (conda-forge package ${wanted#*:})" >&2
    done
    echo "Install them, or install micromamba, mamba or conda and run \`make test\` again." >&2
    exit 1
fi

mkdir -p "$tools/bin"
for wanted; do
    program=${wanted%:*} package=${wanted#*:}
    # An environment each, so that an interrupted installation is simply made again.
    prefix=$tools/conda/${package%=*}
    echo "Installing $package from conda-forge into $prefix" >&2
    rm -rf "$prefix"
    if ! "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$package"; then
        echo "Could not install $package. Put $program on PATH and run \`make test\` again." >&2
        exit 1
    fi
    ln -sf "../conda/${package%=*}/bin/$program" "$tools/bin/$program"
done

# The shell remembers where it found a Node.js that was too old.
hash -r

# The programs from npm, as PROGRAM:PACKAGE@VERSION. Each is installed again when its version here changes.
for wanted in azurite-blob:azurite@3.38.0 tsc:typescript@7.1.2 oxlint:oxlint@1.101.0; do
    program=${wanted%:*} package=${wanted#*:}
    prefix=$tools/npm/$package
    grep -qsF "$prefix" "$tools/bin/$program" && continue
    echo "Installing $package from npm into $prefix" >&2
    npm install --global --prefix "$prefix" --ignore-scripts --no-audit --no-fund --loglevel error "$package"
    # The tests start programs with an empty environment.
    printf '#!/bin/sh\nexec "%s" "%s" "$@"\n' "$(node --print process.execPath)" "$prefix/bin/$program" >"$tools/bin/$program"
    chmod +x "$tools/bin/$program"
done
