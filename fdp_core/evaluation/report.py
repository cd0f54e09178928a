"""Scores as a table for people."""

from fdp_core.evaluation.scoring import Score


def format_scores(drives: list[tuple[str, list[Score]]]) -> str:
    width = max(len("drive"), *(len(name) for name, _ in drives))
    lines = [f"{'drive':<{width}}  horizon  AbsRel    copy  in 90%  frames  skipped"]
    for name, scores in drives:
        for score in scores:
            means = (score.abs_rel, score.copy_abs_rel, score.coverage)
            cells = "".join(f"{'-' if mean is None else f'{mean:.3f}':>8}" for mean in means)
            lines.append(f"{name:<{width}}  {score.horizon_s:>5g} s{cells}{score.frames:>8}{score.skipped:>9}")
    return "\n".join(lines)
