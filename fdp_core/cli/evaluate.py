"""`fdp eval`."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from tyro.conf import Positional

from fdp_core.cli.options import ForecastingOptions
from fdp_core.drives import find_drives
from fdp_core.errors import InputError
from fdp_core.evaluation.protocol import Protocol
from fdp_core.evaluation.report import format_scores
from fdp_core.evaluation.scoring import pool
from fdp_core.files import require_distinct, require_new, write_new
from fdp_core.horizons import DEFAULT_HORIZONS, check_horizons


@dataclass(frozen=True, kw_only=True)
class Evaluate(ForecastingOptions):
    """Score forecasts against the drives' depth maps, beside copying the present."""

    drives: Positional[tuple[Path, ...]]
    """Drive folders or folders of them, KITTI drives, KITTI's root for its validation split, or `synthetic`."""
    json: Path | None = None
    """Also write the scores to this new file."""
    sheet: Path | None = None
    """Also write a new PNG of a few frames, their measured depth and the forecasts."""
    copy: bool = False
    """Score the present as the forecast for each horizon: the direct copy of a model that gives the present alone."""
    truth: Literal["auto", "parallax"] = "auto"
    """auto takes the depth maps. A drive with none is scored against parallax from later frames."""
    protocol: Protocol = field(default_factory=Protocol)

    def run(self) -> None:
        wanted = None if self.horizons is None else check_horizons(self.horizons)
        if not self.drives:
            raise InputError("name at least one drive to score")
        require_new(self.json, self.sheet)
        require_distinct({"--json": self.json, "--sheet": self.sheet})
        drives = [drive for path in self.drives for drive in find_drives(path, "val", self.drive)]

        from fdp_core.evaluation.held_out_parallax import with_parallax_truth
        from fdp_core.evaluation.run import evaluate
        from fdp_core.evaluation.sheet import Sheet
        from fdp_core.forecaster import Forecaster
        from fdp_core.networks.model_files import load_model
        from fdp_core.outputs.summary import DriveSummary

        model, sparse = load_model(self.model), []
        for number, drive in enumerate(drives):
            if self.truth == "parallax" or not drive.has_any_depth():
                drives[number] = with_parallax_truth(drive, self.device)
                sparse.append(drives[number])
        settings = model.network.settings
        horizons = (wanted or DEFAULT_HORIZONS) if self.copy else settings.horizons(wanted)
        computed = {0.0} if self.copy else {0.0, *horizons} if settings.kind == "present" else horizons
        forecaster = Forecaster(
            drives[0].camera,
            computed,
            model,
            self.device,
            self.adapt,
            camera_height=self.camera_height,
            mask=self.mask,
            runtime=self.runtime,
        )
        self.protocol.require_scorable(drives, horizons)
        summary = DriveSummary()
        results = evaluate(
            forecaster, drives, horizons, self.protocol, self.odometry == "on", self.copy, summary, sparse
        )
        print(f"{format_scores(results)}\n\n{summary}")
        if self.json:
            report = {
                "model": str(self.model or "default"),
                "adapt": self.adapt,
                "camera_height": self.camera_height,
                "mask": self.mask and str(self.mask),
                "odometry": self.odometry,
                "copy": self.copy,
                **asdict(self.protocol),
                "drives": [{"name": name, "scores": [score.as_json() for score in scores]} for name, scores in results],
                "all": [score.as_json() for score in pool(scores for _, scores in results)],
            }
            write_new(self.json, json.dumps(report, indent=2).encode())
        if self.sheet:
            sheet = Sheet(drives, horizons, self.protocol)
            sheet.add("direct copy" if self.copy else "forecast", forecaster, self.copy, self.odometry == "on")
            write_new(self.sheet, sheet.png())
