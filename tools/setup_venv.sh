#!/usr/bin/env bash
# Installs fdp into .venv at the versions of constraints.txt, with the extras given as arguments.
# A sourced ROS 2 is used as it is, in its own interpreter. Without one, ROS comes from wheels inside the venv.
set -euo pipefail

fail() {
    echo "setup: error: $*" >&2
    exit 1
}

# The extension modules of a ROS load in one interpreter alone, and `python3` may be another.
ros_python() {
    local shebang="" version candidate
    if command -v ros2 >/dev/null; then shebang=$(sed -n '1s/^#! *//p' "$(command -v ros2)"); fi
    version=$(grep -oE 'python3\.[0-9]+' <<<"${PYTHONPATH:-}" | head -n 1 || true)
    for candidate in "${PYTHON:-}" "$shebang" /usr/bin/python3 "$version" python3; do
        # From /, since pyenv would follow our .python-version.
        (cd / && "$candidate" -c 'import rclpy, sys; print(sys._base_executable)' 2>/dev/null) && return
    done
    fail "ROS $ROS_DISTRO is sourced, but no Python here imports its rclpy: name the one that does, as PYTHON=PATH"
}

if [ -n "${ROS_DISTRO:-}" ]; then
    python=$(ros_python)
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 12))' ||
        fail "ROS $ROS_DISTRO runs on $("$python" -V), and fdp needs 3.12 or later: use Jazzy or a newer ROS"
    options=(--system-site-packages)
else
    python=${PYTHON:-$(cat .python-version)}
    options=()
    set -- "$@" ros-wheels
fi

uv=$(tools/find_uv.sh)
made_for="${ROS_DISTRO:-wheels} $python"
if [ "$(cat .venv/made-for 2>/dev/null)" != "$made_for" ] || [ ! -x .venv/bin/python ]; then
    echo "Setting up .venv for: $made_for. That takes a few minutes, and about 7 GB for torch."
    "$uv" venv --quiet --clear --seed --python "$python" "${options[@]}" .venv
    touch .venv/COLCON_IGNORE
    echo "$made_for" >.venv/made-for
fi

extras=$(IFS=,; echo "$*")
wanted=$(cat pyproject.toml constraints.txt tools/build_messages.py <(pwd) | cksum)
if [ "$(cat ".venv/ready-$extras" 2>/dev/null)" != "$wanted" ]; then
    "$uv" pip install --quiet --python .venv --compile-bytecode --constraints constraints.txt -e ".${extras:+[$extras]}"
    if [ -z "${ROS_DISTRO:-}" ]; then .venv/bin/python tools/build_messages.py; fi
    echo "$wanted" >".venv/ready-$extras"
fi
