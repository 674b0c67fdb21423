#!/bin/sh
# Runs the Dockerfile's install and smoke steps without Docker, in a clean environment and outside the
# checkout. It needs root, to become other users, and the system's python3 with its venv module.
set -eu
[ "$(id -u)" = 0 ] || { echo "rehearse.sh needs root, to become other users." >&2 && exit 1; }
cd "$(dirname "$0")/.."
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
mkdir "$root/source" "$root/feat" "$root/home"
sed -n 's/^!//p' .dockerignore | tar -c --exclude=__pycache__ -T - | tar -x -C "$root/source"
chmod 755 "$root" "$root/home"
chown -R 10000 "$root/source" "$root/feat"
# The Dockerfile's own settings, and whatever pip needs to reach its index from here.
settings=$(grep -o 'NUMBA_[A-Z_]*=[^ ]*' Dockerfile)
network=$(env | grep -iE '^(pip_[a-z_]*|ssl_cert_[a-z]*|(https?|no)_proxy)=[^ ]*$' || true)

as() {
  user=$1 && shift
  # shellcheck disable=SC2086 # each word is one variable
  setpriv --reuid "$user" --regid "$user" --clear-groups \
    env -i HOME="$root/home" PATH="$root/feat/bin:/usr/bin:/bin" $settings $network "$@"
}

cd /
as 10000 "$root/source/docker/install.sh" "$root/feat"
mv "$root/source/docker/smoke.sh" "$root" && rm -rf "$root/source"
as 10001 sh "$root/smoke.sh"
du -sh "$root/feat"
