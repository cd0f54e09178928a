"""Scenarios' scores, pooled and as a table."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from fdp_core.evaluation.report import format_table

_COLUMNS = {  # the title, and how frames are pooled
    "seen": ("seen", np.mean),
    "placed": ("placed", np.mean),
    "timed": ("timed", np.mean),
    "velocity_error_mps": ("velocity", np.median),
    "covered": ("in 90%", np.mean),
    "near_error_m": ("at 1 m", np.median),
    "false_alarm": ("false", np.mean),
}

type Pooled = dict[str, float | int | None]


def pooled(plays: Iterable[dict[str, list[float]]]) -> Pooled:
    rows: dict[str, list[float]] = defaultdict(list)
    for play in plays:
        for column, values in play.items():
            rows[column] += values
    # JSON has no infinity, which is the error of an empty cloud.
    scores = {
        column: min(float(pool(rows[column])), 99.0) if rows[column] else None for column, (_, pool) in _COLUMNS.items()
    }
    return scores | {"frames": max(map(len, rows.values()))}


def format_scenarios(rows: Iterable[tuple[str, str, Pooled]]) -> str:
    """Of each scenario's name, where it was played, and its scores."""
    titles = ["scenario", "where", *(title for title, _ in _COLUMNS.values()), "frames"]
    return format_table([titles, *([name, where, *scores.values()] for name, where, scores in rows)])


def format_outcomes(
    speeds_kmh: Iterable[float], rows: Iterable[tuple[str, Iterable[tuple[float | None, float]]]]
) -> str:
    """Of each scenario's name, and for each speed when it braked and its speed at impact."""

    def cell(braked_s: float | None, impact_kmh: float) -> str:
        braked = "no braking" if braked_s is None else f"brakes at {braked_s:.1f} s"
        return f"{braked}, impact at {impact_kmh:.0f} km/h" if impact_kmh else f"{braked}, no impact"

    titles = ["scenario", *(f"from {speed:g} km/h" for speed in speeds_kmh)]
    return format_table([titles, *([name, *(cell(*each) for each in outcomes)] for name, outcomes in rows)])
