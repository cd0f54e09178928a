"""Scores as a table for people."""

from collections.abc import Sequence

from fdp_core.evaluation.scoring import COLUMNS, Score, pool

METRIC_TITLES = ("AbsRel", "SqRel", "RMSE", "RMSElog", "d1", "d2", "d3")


def format_table(rows: Sequence[Sequence[object]]) -> str:
    """The first column to the left, the others to the right."""
    cells = [
        ["-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in cells
    )


def format_scores(drives: list[tuple[str, list[Score]]], pooled: bool = True) -> str:
    """A column that no row has is left out."""
    if pooled and len(drives) > 1:
        drives = [*drives, ("all frames", pool(scores for _, scores in drives))]
    titles = dict(
        zip(
            COLUMNS,
            (
                *METRIC_TITLES,
                "copy",
                "warp",
                "along",
                "network",
                "in 90%",
                "recall",
                "false",
                "phantom",
                "found",
                "users",
                "contact",
            ),
            strict=True,
        )
    )
    columns = list(
        dict.fromkeys(("abs_rel", "copy_abs_rel", "warp_abs_rel", "along_abs_rel", "network_abs_rel", *COLUMNS))
    )
    columns = [each for each in columns if any(each in score.means for _, scores in drives for score in scores)]
    rows = [
        [name, f"{score.horizon_s:g} s", *map(score.means.get, columns), score.frames, score.skipped]
        for name, scores in drives
        for score in scores
    ]
    return format_table([["drive", "horizon", *map(titles.get, columns), "frames", "skipped"], *rows])
