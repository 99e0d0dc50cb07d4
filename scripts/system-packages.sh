#!/usr/bin/env bash
# Installs the system packages that Traycast needs or, where it cannot, prints the one command that does.
set -euo pipefail
PATH="$PATH:/sbin:/usr/sbin"
missing=()

has_postgres() {
  command -v postgres >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null ||
    compgen -G '/usr/pgsql-*/bin/postgres' >/dev/null ||
    compgen -G '/opt/homebrew/opt/postgresql*/bin/postgres' >/dev/null ||
    compgen -G '/usr/local/opt/postgresql*/bin/postgres' >/dev/null
}

if [ "$(uname)" = Darwin ]; then
  has_postgres || missing+=(postgresql@17)
  [ -n "$(brew ls --versions libusb 2>/dev/null)" ] || missing+=(libusb)
  [ ${#missing[@]} -eq 0 ] && exit 0
  echo "System packages are missing. Run: brew install ${missing[*]}" >&2
  exit 1
fi

has_postgres || missing+=(postgresql)
"${PYTHON:-python3}" -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
libraries=$(ldconfig -p)
for pair in libusb-1.0.so.0:libusb-1.0-0 libGL.so.1:libgl1 libEGL.so.1:libegl1 libX11.so.6:libx11-6 libgomp.so.1:libgomp1; do
  [[ $libraries == *"${pair%%:*}"* ]] || missing+=("${pair##*:}")
done
if [ "${1:-}" = test ]; then
  command -v chromium >/dev/null || missing+=(chromium)
fi
[ ${#missing[@]} -eq 0 ] && exit 0

install="apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ${missing[*]}"
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null && sh -c "$install"; then
  exit 0
fi
echo "System packages are missing. Run: sudo sh -c 'apt-get update && apt-get install -y ${missing[*]}'" >&2
exit 1
