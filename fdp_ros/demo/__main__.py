"""`make demo`. This process is the replay, and listens to the node, which runs as a second one."""

from pathlib import Path
from tempfile import TemporaryDirectory

import tyro
from tyro.conf import OmitArgPrefixes, Positional

from fdp_core.drives import CROSSING, SYNTHETIC, DriveOptions, open_drive
from fdp_core.drives.folder import write_folder
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.files import require_unused, writing
from fdp_core.outputs.folder import ForecastFolder
from fdp_core.outputs.video import PicturesFromAbove, write_video
from fdp_core.program import program, unwinding_on_signals
from fdp_ros.demo.session import play_to_node
from fdp_ros.demo.summary import summarise
from fdp_ros.local_dds import keep_dds_local


def demo(
    drive: Positional[Path] = Path(CROSSING),
    out: Path = Path("build/demo"),
    options: DriveOptions = DriveOptions(),  # noqa: B008 (frozen)
) -> None:
    """Play a drive to the node, and keep its forecasts and a video in a new or empty folder."""
    source = open_drive(drive, options)
    require_unused(out)
    if isinstance(source, SyntheticDrive):
        print("Rendering a synthetic street.", flush=True)
        with writing(out / SYNTHETIC):
            write_folder(source, out / SYNTHETIC)
        source = open_drive(out / SYNTHETIC)
    keep_dds_local()
    forecasts = ForecastFolder(out / "forecasts")
    with TemporaryDirectory() as scratch:
        session = play_to_node(source, forecasts, above := PicturesFromAbove(scratch))
        write_video(source, forecasts, above, out / "demo.mp4")
    print(summarise(source, session, forecasts))
    print(f"\nVideo      {out / 'demo.mp4'}\nForecasts  {out / 'forecasts'}")


if __name__ == "__main__":
    with program("demo"), unwinding_on_signals():
        tyro.cli(demo, config=(OmitArgPrefixes,))
