"""`fdp eval`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from tyro.conf import Positional

from fdp_core.cli.forecasting import Forecasting
from fdp_core.drives import open_drive
from fdp_core.errors import InputError
from fdp_core.evaluation.report import format_scores
from fdp_core.evaluation.scoring import Scorer
from fdp_core.files import write_atomically
from fdp_core.horizons import check_horizons


@dataclass(frozen=True, kw_only=True)
class Evaluate(Forecasting):
    """Score forecasts against the drives' depth maps, beside copying the present."""

    drives: Positional[tuple[Path, ...]]
    """Drive folders with depth/, or `synthetic`."""
    json: Path | None = None
    """Also write the scores to this file."""

    def run(self) -> None:
        horizons = check_horizons(self.horizons)
        if not self.drives:
            raise InputError("name at least one drive to score")
        drives = [open_drive(path, self.drive) for path in self.drives]
        scorers = [Scorer(drive, horizons) for drive in drives]

        from fdp_core.forecaster import Forecaster
        from fdp_core.offline import forecast_drive

        forecaster = Forecaster(drives[0].camera, {0.0, *horizons}, self.model, self.device, self.adapt)
        results = []
        for drive, scorer in zip(drives, scorers, strict=True):
            for frame, forecast in forecast_drive(forecaster, drive, self.odometry == "on"):
                scorer.add(frame.index, forecast.depth, forecast.uncertainty)
            results.append((drive.name, scorer.scores()))
        print(format_scores(results))
        if self.json:
            report = {
                "model": str(self.model or "default"),
                "adapt": self.adapt,
                "odometry": self.odometry,
                "drives": [{"name": name, "scores": [asdict(score) for score in scores]} for name, scores in results],
            }
            self.json.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.json, json.dumps(report, indent=2).encode())
