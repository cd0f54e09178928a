"""Training and scoring the rows. Each run and each score is kept, so that a second call does only what is left."""

import hashlib
import json
import logging
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

import numpy as np

from fdp_core.drives.base import IndexedDrive
from fdp_core.evaluation.ablation.plan import COPY, Row
from fdp_core.evaluation.ablation.published import PUBLISHED
from fdp_core.evaluation.metrics import METRICS, Crop
from fdp_core.evaluation.protocol import paper_protocol
from fdp_core.evaluation.report import METRIC_TITLES, format_table
from fdp_core.evaluation.run import evaluate
from fdp_core.evaluation.scoring import pool
from fdp_core.evaluation.sheet import Sheet
from fdp_core.files import write_atomically
from fdp_core.forecaster import Forecaster
from fdp_core.horizons import horizon_name
from fdp_core.training.curriculum import MODEL_FILE
from fdp_core.training.data import describe, require_apart
from fdp_core.training.paper.clips import require_pairs
from fdp_core.training.processes import is_first
from fdp_core.training.trainer import Trainer

_log = logging.getLogger(__name__)


def check_rows(rows: list[Row], drives: list[IndexedDrive], validation: list[IndexedDrive], crop: Crop) -> None:
    """Names now what would otherwise fail days into the training."""
    require_apart(drives, validation)
    for settings in {row.run.recipe.network for row in rows}:
        require_pairs(drives, settings)
    for horizon in {row.horizon_s for row in rows}:
        paper_protocol(horizon, crop).require_scorable(validation, (horizon,))


def train_rows(rows: list[Row], trainer: Trainer, out: Path) -> None:
    runs = list(dict.fromkeys(row.run for row in rows))
    for number, run in enumerate(runs, 1):
        if is_first():
            _log.info("run %d of %d: %s", number, len(runs), run.folder)
        trainer.train(run.recipe, out / run.folder, out / run.start.folder / MODEL_FILE if run.start else None)


def score_rows(rows: list[Row], drives: list[IndexedDrive], crop: Crop, device: str, out: Path) -> str:
    """Returns the tables. They are also left in `out`, with every score as JSON, and a picture sheet a horizon."""
    results = [_score(row, drives, crop, device, out) for row in rows]
    write_atomically(out / "scores.json", json.dumps(results, indent=2).encode())
    write_atomically(out / "tables.txt", (tables := format_tables(results)).encode() + b"\n")
    pictured = [row for row in rows if row.run.recipe.seed == rows[0].run.recipe.seed]
    for horizon in {row.horizon_s for row in pictured}:
        sheet = Sheet(drives, (horizon,), paper_protocol(horizon, crop))
        for row in pictured:
            if row.horizon_s == horizon:
                sheet.add(
                    f"{row.architecture}: {row.method}", _forecaster(row, drives, device, out), row.method == COPY
                )
        write_atomically(out / f"sheet-{horizon_name(horizon)}.png", sheet.png())
    return tables


def format_tables(results: list[dict]) -> str:
    """A table for each horizon, with the mean over the seeds, and the published figure in brackets."""
    seeds = defaultdict(list)
    for result in results:
        seeds[result["architecture"], result["horizon_s"], result["method"]].append(result["all"])
    tables = []
    for horizon in sorted({key[1] for key in seeds}):
        table: list[list[object]] = [[f"{horizon:g} s ahead (published)", *METRIC_TITLES, "AbsRel by seed", "frames"]]
        for key in (key for key in seeds if key[1] == horizon):
            scores = seeds[key]
            ours = np.array([[score[metric] for metric in METRICS] for score in scores], float)
            published = [f"{value:.3f}" for value in PUBLISHED.get(key, ())] or ["  -  "] * len(METRICS)
            cells = [f"{mean:.3f} ({value})" for mean, value in zip(ours.mean(0), published, strict=True)]
            by_seed = " ".join(f"{value:.4f}" for value in ours[:, 0])
            table.append([f"{key[0]}: {key[2]}", *cells, by_seed, scores[0]["frames"]])
        tables.append(format_table(table))
    return "\n\n".join(tables)


def _forecaster(row: Row, drives: list[IndexedDrive], device: str, out: Path) -> Forecaster:
    return Forecaster(drives[0].camera, None, out / row.run.folder / MODEL_FILE, device, "on" if row.adapt else "off")


def _score(row: Row, drives: list[IndexedDrive], crop: Crop, device: str, out: Path) -> dict:
    protocol, folder = paper_protocol(row.horizon_s, crop), out / row.run.folder
    result: dict[str, object] = {
        "architecture": row.architecture,
        "method": row.method,
        "horizon_s": row.horizon_s,
        "seed": row.run.recipe.seed,
        **asdict(protocol),
    }
    asked = json.dumps([result, describe(drives)]).encode() + (folder / MODEL_FILE).read_bytes()
    file = folder / f"scores-{hashlib.sha256(asked).hexdigest()[:12]}.json"
    if not file.exists():
        _log.info("scoring %s: %s", row.run.folder, row.method)
        forecaster = _forecaster(row, drives, device, out)
        by_drive = evaluate(forecaster, drives, (row.horizon_s,), protocol, copy=row.method == COPY)
        result["all"] = pool(scores for _, scores in by_drive)[0].as_json()
        result["drives"] = {name: scores[0].as_json() for name, scores in by_drive}
        write_atomically(file, json.dumps(result, indent=2).encode())
    return json.loads(file.read_bytes())
