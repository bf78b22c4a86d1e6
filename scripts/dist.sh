#!/bin/sh
# Packs a binary as an archive and, where dpkg-dev is installed, as a .deb. Then it unpacks each, and runs a job with it.
#
#   dist.sh BINARY FOLDER
set -eu
umask 022

checkout=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$2"
binary=$(realpath "$1") dist=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

version=$("$binary" --version | cut -d ' ' -f 2)
name=trawl-$version-$(uname -m)-$(uname -s | tr '[:upper:]' '[:lower:]')

# The archive holds this tree, for /usr/local.
mkdir "$name"
(
    cd "$name"
    mkdir -p bin lib/systemd/system lib/sysusers.d share/doc/trawl \
        share/bash-completion/completions share/zsh/site-functions share/fish/vendor_completions.d
    install -s "$binary" bin/trawl
    bin/trawl man share/man/man1
    gzip -9n share/man/man1/*
    bin/trawl completions bash >share/bash-completion/completions/trawl
    bin/trawl completions zsh >share/zsh/site-functions/_trawl
    bin/trawl completions fish >share/fish/vendor_completions.d/trawl.fish
    sed 's|=/usr/bin/|=/usr/local/bin/|' "$checkout/deploy/systemd/trawl.service" >lib/systemd/system/trawl.service
    cp "$checkout/deploy/systemd/trawl.conf" lib/sysusers.d
    cp "$checkout/LICENSE" share/doc/trawl/copyright
    # The docs, and what they and the examples refer to.
    tar -cf - -C "$checkout" --exclude __pycache__ --mode u=rwX,go=rX \
        README.md CHANGELOG.md docs examples proto/trawl deploy/helm deploy/monitoring |
        tar -xf - -C share/doc/trawl
)

runs_a_job() {
    env -i "$1/bin/trawl" run --data-dir "$1/data" --from "$1/share/doc/trawl/examples/logs" --output "$1/lake" --format parquet
    [ -n "$(find "$1/lake" -name '*.parquet')" ]
}

tar --owner=0 --group=0 -czf "$dist/$name.tar.gz" "$name"
mkdir from-archive
tar -xzf "$dist/$name.tar.gz" -C from-archive
runs_a_job "$work/from-archive/$name"
echo "$dist/$name.tar.gz"

if ! command -v dpkg-shlibdeps >/dev/null; then
    echo "No .deb was made: that takes dpkg-dev." >&2
    exit 0
fi
mkdir -p debian/trawl/DEBIAN
mv "$name" debian/trawl/usr
mv debian/trawl/usr/share/zsh/site-functions debian/trawl/usr/share/zsh/vendor-completions
cp "$checkout/deploy/systemd/trawl.service" debian/trawl/usr/lib/systemd/system
(cd debian/trawl && find usr -type f -exec md5sum {} + >DEBIAN/md5sums)
touch debian/control
libraries=$(dpkg-shlibdeps -O debian/trawl/usr/bin/trawl)
architecture=$(dpkg --print-architecture)
install "$checkout"/deploy/debian/* debian/trawl/DEBIAN
cat >debian/trawl/DEBIAN/control <<CONTROL
Package: trawl
Version: $version
Architecture: $architecture
Maintainer: ${MAINTAINER:-The Trawl maintainers}
Installed-Size: $(du -sk debian/trawl/usr | cut -f 1)
Depends: ${libraries#*=}, ca-certificates
Section: net
Priority: optional
Description: collects events from APIs, object stores, databases and files
 Trawl runs collection jobs, once or on a schedule, and delivers their events
 to folders, buckets and network receivers.
CONTROL
deb=$dist/trawl_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip --build debian/trawl "$deb" >/dev/null
dpkg-deb --extract "$deb" from-deb
runs_a_job "$work/from-deb/usr"
echo "$deb"
