# Sourced by run.sh and test.sh. PYTHON picks another interpreter than that of .python-version.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# prepare VENV [EXTRAS [PIP_FLAG]]: install the project, unless that is done for this pyproject.toml.
prepare() {
    local venv=$1 extras=${2:-}
    cmp -s "$root/pyproject.toml" "$venv/installed.toml" && return
    echo "Installing scevae into $venv" >&2
    local python=${PYTHON:-python$(<"$root/.python-version")}
    local version='import sys; print(sys.version_info[:2])'
    # An environment cannot change its Python. Otherwise it stays, with what the user has added.
    local clear=--clear
    [[ $("$venv/bin/python" -c "$version" 2>/dev/null) == "$("$python" -c "$version")" ]] && clear=
    "$python" -m venv $clear "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "${@:3}" \
        --editable "$root$extras"
    cp "$root/pyproject.toml" "$venv/installed.toml"
}
