# shellcheck shell=bash
# Sourced by the other scripts. Puts a Python environment with the pinned tools first on PATH.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/mrhost-dev
venv=$tools/venv
[[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
PATH=$venv/bin:$PATH

# Installs a requirements file, unless this environment has already had the same one.
install_requirements() {
  local installed=$venv/installed-${1//\//-}
  cmp -s "$1" "$installed" && return
  pip install --quiet --disable-pip-version-check -r "$1"
  cp "$1" "$installed"
}
