"""A drive's text files: times, poses and speeds."""

import re
from pathlib import Path

import numpy as np

from fdp_core.errors import InputError
from fdp_core.geometry.poses import pose_from_quaternion

POSE_TITLE = "t x y z qx qy qz qw"
_POSE_COLUMNS = POSE_TITLE.split()
_MAX_INTERVAL_S = 2.5  # after a longer one, the forecaster starts again
_SPEED_UNITS = {"km ?[/_]? ?hr?|km?ph": 1 / 3.6, "mph|mi/h": 0.44704, "knots?|kn|kts?": 1852 / 3600, "m/s|mps": 1.0}
_UNIT = r"\([^)]*\)|\[[^\]]*\]"

type _Lines = list[tuple[int, str]]  # each with its number


def read_times(path: Path) -> np.ndarray:
    stamps = _numbers(path, _read_lines(path)[1], ["seconds"], [0])[:, 0]
    _require_seconds(path, stamps)
    return stamps


def read_speeds(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The stamps in order, and their speeds in m/s. The title may name another unit, or put the speed first."""
    if not path.is_file():
        raise InputError(f"the speed {str(path)!r} is neither a number, such as 13.9 or 50km/h, nor a file")
    titles, lines = _read_lines(path)
    if not lines:
        raise InputError(f"{path} holds no speeds")
    title = re.sub(_UNIT, "", next((each for each in titles[::-1] if _fields(each)), "").lower())
    columns = [1, 0] if re.match(r"\W*(speed|vel|v\b).*\b(t|time\w*|\w*stamp|sec\w*)\b", title) else [0, 1]
    table = _numbers(path, lines, ["seconds", "speed"], columns)
    stamps, speeds = table[np.argsort(table[:, 0], kind="stable")].T
    _require_seconds(path, stamps)
    return stamps, speeds * unit_mps(" ".join(titles))


def unit_mps(text: str) -> float:
    """Of the unit of speed that the text names, or of m/s."""
    found = {value for name, value in _SPEED_UNITS.items() if re.search(rf"(?<![a-z])({name})(?![a-z])", text.lower())}
    if len(found) > 1:
        raise InputError(f"{text[:80]!r} names more than one unit of speed")
    return found.pop() if found else 1.0


def read_poses(path: Path) -> tuple[np.ndarray, list[np.ndarray]]:
    """The stamps in order, and their 4x4 poses."""
    titles, lines = _read_lines(path)
    if not lines:
        raise InputError(f"{path} holds no poses: remove it to go without odometry")
    names = _pose_columns(path, titles, len(_fields(lines[0][1])))
    table = _numbers(path, lines, names, [names.index(name) for name in _POSE_COLUMNS])
    table = table[np.argsort(table[:, 0], kind="stable")]
    _require_seconds(path, table[:, 0])
    poses = []
    for row in table.tolist():
        try:
            poses.append(pose_from_quaternion(row[1:4], row[4:]))
        except InputError as error:
            raise InputError(f"{path}, at {row[0]} s: {error}") from None
    return table[:, 0], poses


def _require_seconds(path: Path, stamps: np.ndarray) -> None:
    intervals = np.diff(np.unique(stamps))
    # The lower median, so that one pause among a few rows is not taken for the rule.
    if len(intervals) and (interval := np.quantile(intervals, 0.5, method="lower")) > _MAX_INTERVAL_S:
        unit = "nanoseconds" if interval > 1e6 else "microseconds" if interval > 1e3 else "milliseconds"
        raise InputError(
            f"{path} has an interval of {interval:.6g} s between rows, over the limit of {_MAX_INTERVAL_S} s: "
            f"if these are {unit}, write them as seconds"
        )


def _pose_columns(path: Path, titles: list[str], width: int) -> list[str]:
    """What each column holds, by the title that names the most of them."""
    title, names = max(
        ((title, _column_names(title)) for title in ["", *titles]),
        key=lambda each: len({*each[1]} & {*_POSE_COLUMNS}),
    )
    known = [name for name in names if name in _POSE_COLUMNS]
    if {*known} >= {*_POSE_COLUMNS[1:]}:
        if re.search(r"[(\[_](mm|cm|ft)\b", title.lower()):
            raise InputError(f"{path}: positions must be in metres, but the title is {title[:80]!r}")
        names = names if len(names) == width else known  # words around the names are no columns
        if "t" not in names:
            names = ["t", *names[1:]] if names[0] not in _POSE_COLUMNS else ["t", *names]
        return names
    if ("qw" in known[:-1] and len(known) >= 4) or any(re.search(r"\bq_?1\b", each.lower()) for each in titles):
        raise InputError(f"{path}: the title does not say which column is which: use the names `{POSE_TITLE}`")
    return _POSE_COLUMNS


def _column_names(title: str) -> list[str]:
    """Our name for each column where it has one: `tx` and `position.x` are x; `q_w` and `Orientation W` are qw."""
    text = re.sub(_UNIT, "", title.lower()).rpartition(":")[2].strip("#%/ \t")
    names: list[str] = []
    for word in re.split(r"[,;\t]", text) if len(re.findall(r"[,;\t]", text)) >= 7 else _fields(text):
        kind, axis = (letters := re.sub(r"[\W_]", "", re.sub(r"_m\b", "", word)))[:-1], letters[-1:]
        if re.fullmatch(r"ts?|secs?|seconds|.*stamps?|time.*", letters):
            name = "t"
        elif axis not in ("x", "y", "z", "w"):
            name = letters
        elif re.search(r"^[qro]$|^q|quat|ori|rot", kind) or (not kind and (axis == "w" or axis in names)):
            name = f"q{axis}"
        else:
            name = axis if re.search(r"^t?$|^p|pos|trans", kind) else letters
        names.append(name)
    return names


def _read_lines(path: Path) -> tuple[list[str], _Lines]:
    """The titles and comments above the first row of numbers, and the rows. Blank ones are passed over."""
    titles: list[str] = []
    lines: _Lines = []
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1):
        if "\0" in line:
            raise InputError(f"{path} is not UTF-8 text: save it as UTF-8")
        numeric = [bool(re.match(r"[-+.]*\d|nan$", field, re.IGNORECASE)) for field in _fields(line.partition("#")[0])]
        # A first row with a word for its time is a bad row, not a title.
        if numeric and (lines or numeric[0] or sum(numeric) >= len(_POSE_COLUMNS) - 1):
            lines.append((number, line.partition("#")[0]))
        elif not lines:
            titles.append(line)
    return titles, lines


def _fields(line: str) -> list[str]:
    return re.findall(r"[^\s,;\"']+", line)


def _numbers(path: Path, lines: _Lines, names: list[str], wanted: list[int]) -> np.ndarray:
    """The wanted columns of rows that have a field for each name."""
    rows = []
    for number, line in lines:
        fields = _fields(line)
        try:
            row = [float(fields[column]) for column in wanted] if len(fields) == len(names) else []
        except ValueError:
            row = []
        if not row or not np.isfinite(row).all():
            expected = " ".join(names)
            raise InputError(f"{path}, line {number}: expected `{expected}` with decimal points, found {line[:80]!r}")
        rows.append(row)
    return np.array(rows).reshape(-1, len(wanted))
