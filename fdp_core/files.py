"""Writing files without losing what was there."""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fdp_core.errors import InputError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Adds the path to an error that names no file, as that of a full disk does not."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a file to write, which becomes `path` if the block ends well, and is removed if not."""
    partial = path.with_name(f"{path.name}.{threading.get_native_id()}.partial")  # two may write the same file
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_new(path: Path, content: bytes) -> None:
    """Another run may have taken the name since this one started."""
    require_new(path)
    write_atomically(path, content)


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(path.suffix != ".partial" for path in folder.iterdir())):
        raise InputError(f"{folder} exists and is not empty: choose another output folder, or remove it")
    _require_writable(folder)


def require_new(*paths: Path | None) -> None:
    """None stands for an output that was not asked for."""
    for path in filter(None, paths):
        if path.exists(follow_symlinks=False):
            raise InputError(f"{path} exists: choose another name, or remove it")
        _require_writable(path)


def require_distinct(outputs: Mapping[str, Path | None]) -> None:
    """`outputs` holds each option's path."""
    options: dict[Path, str] = {}
    for option, path in outputs.items():
        if path and (first := options.setdefault(path.resolve(), option)) != option:
            raise InputError(f"{first} and {option} each need a path of their own, not both {path}")


def _require_writable(path: Path) -> None:
    folder = next(each for each in (path, *path.absolute().parents) if each.exists())
    if not folder.is_dir():
        raise InputError(f"cannot write {path}: {folder} is not a folder")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {path}: {folder} is read-only")


def natural_order(path: Path) -> list[str | int]:
    """A key that sorts 2.png before 10.png."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.stem.lower()))]


def cache_folder(name: str) -> Path:
    """For what can be made again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "fdp" / name
