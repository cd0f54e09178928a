"""`fdp predict`."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm
from tyro.conf import Positional

from fdp_core.cli.options import ForecastingOptions
from fdp_core.cli.uncalibrated import open_with_focal_length
from fdp_core.drives import Drive
from fdp_core.errors import InputError
from fdp_core.files import require_distinct, require_new, require_unused
from fdp_core.horizons import check_horizons
from fdp_core.outputs.folder import ForecastFolder
from fdp_core.outputs.video import PicturesFromAbove, write_video


@dataclass(frozen=True, kw_only=True)
class Predict(ForecastingOptions):
    """Forecast depth for every frame of a drive, as 16-bit PNGs."""

    input: Positional[Path]
    """A drive folder, a KITTI raw drive, a bag, a video, a folder of pictures, or `synthetic`."""
    out: Path
    """A new or empty folder."""
    video: Path | None = None
    """Also write this new .mp4: the camera, each forecast, what then happened, and the view from above."""
    bag: Path | None = None
    """Also write the node's topics to this new bag folder, for rviz and Foxglove."""
    save_model: Path | None = None
    """Also write the model as it has adapted by the drive's end, to this new file."""

    def run(self) -> None:
        horizons = None if self.horizons is None else check_horizons(self.horizons)
        require_unused(self.out)
        require_new(self.video, self.bag, self.save_model)
        require_distinct({"--out": self.out, "--video": self.video, "--bag": self.bag, "--save-model": self.save_model})
        if self.video and self.video.suffix.lower() != ".mp4":
            raise InputError(f"--video {self.video} must end in .mp4")
        drive = open_with_focal_length(self.input, self.drive)
        with TemporaryDirectory() as scratch:
            self._forecast(drive, horizons, PicturesFromAbove(scratch))

    def _forecast(self, drive: Drive, horizons: tuple[float, ...] | None, above: PicturesFromAbove) -> None:
        from fdp_core.forecaster import Forecaster, forecast_drive
        from fdp_core.outputs.planner_topics import Answers
        from fdp_core.outputs.summary import DriveSummary

        forecaster = Forecaster(
            drive.camera,
            horizons,
            self.model,
            self.device,
            self.adapt,
            camera_height=self.camera_height,
            mask=self.mask,
            runtime=self.runtime,
        )
        folder, summary = ForecastFolder(self.out), DriveSummary()
        with ExitStack() as stack:
            progress = stack.enter_context(tqdm(desc=drive.name, total=len(drive), unit="frame", disable=None))
            if self.bag:
                from fdp_core.outputs.bag import forecast_bag

                add_to_bag = stack.enter_context(forecast_bag(self.bag, forecaster.horizons, forecaster.outputs))
            for frame, forecast in forecast_drive(forecaster, drive, self.odometry == "on", progress.update):
                for horizon, depth_m in forecast.depth.items():
                    folder.write(frame.name, horizon, depth_m, forecast.camera)
                if self.bag:
                    add_to_bag(frame, forecast)
                if self.video and (answers := Answers.of(forecast)):
                    above.write(frame.name, answers.picture)
                summary.add(frame, forecast)
        print(f"Wrote {summary.frames} frames at {list(forecaster.horizons)} s to {self.out}, on {forecaster.device}.")
        print(summary)
        if self.save_model:
            forecaster.save_model(self.save_model)
            print(f"Wrote {self.save_model}: {forecaster.adapter.state}.")
        if self.video:
            shown = [each for each in forecaster.horizons if each][-4:] or [0.0]
            write_video(drive, folder, above if "clouds" in forecaster.outputs else None, self.video, shown)
