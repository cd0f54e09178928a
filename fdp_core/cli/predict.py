"""`fdp predict`."""

from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm
from tyro.conf import Positional

from fdp_core.cli.forecasting import Forecasting
from fdp_core.drives import open_drive
from fdp_core.files import require_new, require_unused
from fdp_core.forecast_folder import ForecastFolder
from fdp_core.horizons import check_horizons


@dataclass(frozen=True, kw_only=True)
class Predict(Forecasting):
    """Forecast depth for every frame of a drive, as 16-bit PNGs."""

    input: Positional[Path]
    """A drive folder, a KITTI raw drive, a bag, or `synthetic`."""
    out: Path
    """A new or empty folder."""
    save_model: Path | None = None
    """Also write the model as it has adapted by the drive's end, to this new file."""

    def run(self) -> None:
        horizons = None if self.horizons is None else check_horizons(self.horizons)
        drive = open_drive(self.input, self.drive)
        require_unused(self.out)
        if self.save_model:
            require_new(self.save_model)

        from fdp_core.forecaster import Forecaster
        from fdp_core.offline import forecast_drive

        forecaster = Forecaster(
            drive.camera, horizons, self.model, self.device, self.adapt, camera_height=self.camera_height
        )
        folder, count = ForecastFolder(self.out), 0
        with tqdm(desc=drive.name, total=len(drive), unit="frame", disable=None) as progress:
            for frame, forecast in forecast_drive(forecaster, drive, self.odometry == "on", progress.update):
                for horizon in forecast.depth:
                    folder.write(frame.name, horizon, forecast.known_depth(horizon), forecast.camera)
                count += 1
        print(f"Wrote {count} frames at {list(forecaster.horizons)} s to {self.out}, on {forecaster.device}.")
        if self.save_model:
            forecaster.save_model(self.save_model)
            print(f"Wrote {self.save_model}: {forecaster.adapter.state}.")
