# Sourced by the other scripts: enters the checkout and its .venv, and installs "$INSTALL" there.
cd "$(dirname "$0")/.."
if [ ! -x .venv/bin/pip ]; then
    for python in "${PYTHON:-python3}" python3.13 python3.12 python3.11 ""; do
        [ -n "$python" ] || { echo "lbpface needs Python 3.11 or later" >&2; exit 1; }
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
    done
    "$python" -m venv .venv
fi
PATH="$PWD/.venv/bin:$PATH"
pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable "$INSTALL"
