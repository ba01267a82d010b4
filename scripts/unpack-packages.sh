#!/bin/sh
# Usage: unpack-packages.sh FOLDER ARCHITECTURE PACKAGE...
# Unpacks Debian packages into FOLDER. It keeps package lists of its own, so it needs no root and
# leaves the system's packages and architectures alone.
set -eu

folder=$(realpath -m "$1")
architecture=$2
shift 2

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial "$folder"

private_apt() {
  apt-get -qq -o Dir::State::Lists="$work/lists" -o Dir::State::Status=/dev/null \
    -o Dir::Cache="$work" -o APT::Sandbox::User="$(id -un)" \
    -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" "$@"
}
private_apt update
private_apt download "$@"
for package in *.deb; do dpkg-deb --extract "$package" "$folder"; done
