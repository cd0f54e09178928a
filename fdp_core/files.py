"""Writing files without losing what was there."""

import os
import re
import threading
from pathlib import Path

from fdp_core.errors import InputError


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f"{path.name}.{threading.get_native_id()}.partial")  # two may write the same file
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file:
            file.write(content)
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(path.suffix != ".partial" for path in folder.iterdir())):
        raise InputError(f"{folder} exists and is not empty: choose another output folder, or remove it")


def require_new(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists: choose another name, or remove it")


def natural_order(path: Path) -> list[str | int]:
    """A key that sorts 2.png before 10.png."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.stem.lower()))]
