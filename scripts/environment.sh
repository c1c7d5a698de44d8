# Sourced by run.sh and test.sh. PYTHON picks the interpreter (3.11 to 3.14; default python3).
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# prepare VENV [EXTRAS]: install the project there, unless that is done for this pyproject.toml.
prepare() {
    local venv=$1 extras=${2:-}
    cmp -s "$root/pyproject.toml" "$venv/installed.toml" && return
    echo "Installing scevae into $venv" >&2
    "${PYTHON:-python3}" -m venv "$venv"
    local install=("$venv/bin/python" -m pip install --quiet --disable-pip-version-check)
    # The release that is tested on CPUs. With a GPU, pip picks the newest.
    command -v nvidia-smi >/dev/null || "${install[@]}" torch==2.13.0
    "${install[@]}" --editable "$root$extras"
    cp "$root/pyproject.toml" "$venv/installed.toml"
}
