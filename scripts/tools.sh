# shellcheck shell=bash
# Defines `provide NAME...`, which installs the tools that are missing. Source it from the repository's root.
#
# Root gets Debian's packages. What those lack, and all that any other user lacks, goes into target/.

# conda makes its folder only where there is none, so Debian's files have their own.
tools=$PWD/target/tools unpacked=$PWD/target/chromium
export PATH=$tools/bin:$unpacked/bin:$PATH
# cargo must be given these, which `provide openssl-headers` may set.
features=()

has() { command -v "$1" >/dev/null; }

# Sets `check` to a command that succeeds if a tool is there, and `debian` and `conda` to its packages.
# shellcheck disable=SC2034 # packages_in reads them by name.
describe() {
  check="has $1" debian=$1 conda=$1
  case $1 in
    actionlint) debian= ;;
    chromium) check='has chromium-headless-shell' debian=chromium-headless-shell conda= ;;
    compiler) check='has cc && has make && has perl' debian=build-essential conda= ;;
    node) check='has node && has npm' debian=npm conda=nodejs ;;
    openssl-headers) check='pkg-config --exists openssl' debian='libssl-dev pkg-config' conda= ;;
    postgresql) check='has psql && { has initdb || compgen -G "/usr/lib/postgresql/*/bin/initdb"; }' ;;
    python) check='python3 -c "import pip, ensurepip"' debian='python3-pip python3-venv' conda=pip ;;
    redis) check='{ redis-server --version || valkey-server --version; } | grep -E "v=([7-9]|[1-9][0-9])\."'
      debian=redis-server conda=redis-server ;;
    rclone) debian= ;;
    seaweedfs) check='has weed' debian= ;;
  esac
}

lacks() {
  describe "$1"
  ! eval "$check" &>/dev/null
}

# Prints the packages, in `debian` or in `conda`, of those tools that are missing.
packages_in() {
  local source=$1 name
  for name in "${@:2}"; do
    if lacks "$name" && [ -n "${!source}" ]; then printf '%s ' "${!source}"; fi
  done
}

install_from_debian() {
  echo "Installing from Debian: $*"
  apt-get update -qq
  local package offered=()
  for package; do
    if apt-cache show "$package" &>/dev/null; then offered+=("$package"); fi
  done
  DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "${offered[@]}"
}

install_from_conda() {
  local conda verb=create
  conda=$(type -P micromamba mamba conda | head -n 1) || true
  if [ -z "$conda" ]; then
    echo "Install micromamba, mamba or conda, which is needed to fetch these from conda-forge: $*"
    return 1
  fi
  echo "Installing from conda-forge into $tools: $*"
  [ ! -d "$tools/conda-meta" ] || verb=install
  "$conda" $verb --quiet --yes --prefix "$tools" --override-channels --channel conda-forge "$@"
}

# conda-forge has no Chromium. Any user can unpack Debian's, with the libraries and fonts that this machine lacks.
unpack_chromium() {
  local to=$unpacked package libraries
  local apt=(apt-get -qqy -o "Dir::State::Lists=$to/lists" -o "Dir::Cache=$to/cache" -o Debug::NoLocking=true)
  echo "Unpacking Debian's Chromium into $to"
  mkdir -p "$to"/{bin,lists/partial,cache/archives/partial}
  "${apt[@]}" update && "${apt[@]}" install --download-only --reinstall --no-install-recommends chromium-headless-shell ||
    return
  for package in "$to"/cache/archives/*.deb; do dpkg --extract "$package" "$to" || return; done
  rm -r "$to/lists" "$to/cache"
  echo "<fontconfig><dir>/usr/share/fonts</dir><dir>$to/usr/share/fonts</dir></fontconfig>" >"$to/fonts.conf"
  libraries=$(find "$to" -name 'lib*.so*' -printf '%h\n' | sort -u | paste -sd :)
  printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q FONTCONFIG_FILE=%q exec %q "$@"\n' "$libraries" \
    "$to/fonts.conf" "$to/usr/lib/chromium/chromium-headless-shell" >"$to/bin/chromium-headless-shell"
  chmod +x "$to/bin/chromium-headless-shell"
}

provide() {
  local name packages missing=()
  read -ra packages <<<"$(packages_in debian "$@")"
  if [ ${#packages[@]} -gt 0 ] && [ "$(id -u)" = 0 ] && has apt-get; then install_from_debian "${packages[@]}" || true; fi
  read -ra packages <<<"$(packages_in conda "$@")"
  if [ ${#packages[@]} -gt 0 ]; then install_from_conda "${packages[@]}" || true; fi
  for name; do
    if [ "$name" = chromium ] && lacks chromium && has apt-get; then unpack_chromium || true; fi
    if [ "$name" = openssl-headers ] && lacks openssl-headers; then
      # shellcheck disable=SC2034 # The caller reads it.
      features=(--features vendored-openssl)
    elif lacks "$name"; then
      missing+=("$name")
    fi
  done
  if [ ${#missing[@]} -gt 0 ]; then
    echo "These cannot be installed here: ${missing[*]}. CONTRIBUTING.md says what each is; install them, and try again."
    return 1
  fi
} >&2
