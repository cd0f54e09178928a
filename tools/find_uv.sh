#!/usr/bin/env bash
# Prints the path of uv, which finds or downloads the right Python. If there is none, it is put into build/uv.
set -euo pipefail

command -v uv && exit
own=$PWD/build/uv
if [ ! -x "$own/bin/uv" ]; then
    # From /, since pyenv would follow our .python-version, and may not have that Python.
    (cd / && python3 -m venv "$own" && "$own/bin/python" -m pip install --quiet uv) >&2 || {
        echo "setup: error: cannot install uv: install it yourself, or Python's venv module (python3-venv)" >&2
        exit 1
    }
fi
echo "$own/bin/uv"
