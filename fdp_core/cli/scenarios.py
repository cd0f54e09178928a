"""`fdp scenarios`."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tqdm import tqdm
from tyro.conf import Positional

from fdp_core.adaptation.settings import AdaptationMode
from fdp_core.drives import DriveOptions, find_drives
from fdp_core.errors import InputError
from fdp_core.evaluation.scenarios.catalogue import SCENARIOS, Scenario
from fdp_core.evaluation.scenarios.report import format_outcomes, format_scenarios, pooled
from fdp_core.evaluation.scenarios.stages import Stage, recorded_stages, synthetic_stage
from fdp_core.files import require_new, write_new

if TYPE_CHECKING:
    from fdp_core.forecaster import Forecaster

_SPEEDS_KMH = (5.0, 130.0)


@dataclass(frozen=True, kw_only=True)
class Scenarios:
    """Score forecasts of staged hazards and of their harmless twins, against exact truth."""

    drives: Positional[tuple[Path, ...]] = ()
    """Drives with poses to draw them into, at their own speed. With none, a synthetic street."""
    only: tuple[str, ...] = ()
    """These scenarios alone, such as crossing-adult crate."""
    speeds: tuple[float, ...] = (20.0, 40.0, 60.0)
    """In km/h, on the synthetic street."""
    brake: bool = False
    """Let the rule of examples/brake.py drive on the synthetic street, and print the speed at impact."""
    stretches: int = 3
    """The most stretches of each drive that are used."""
    seed: int = 0
    """Chooses the street, the colours, the figures and the sides."""
    each: bool = False
    """Also give a row for each speed or stretch."""
    json: Path | None = None
    """Also write the scores to this new file."""
    model: Path | None = None
    """A model file, instead of the shipped one."""
    adapt: AdaptationMode = "on"
    """Adapt during each scenario. `scale` takes no gradients."""
    camera_height: float | None = None
    """Metres above the road. Needed for a drive with no depth maps."""
    odometry: Literal["on", "off"] = "on"
    """With `off`, motion is estimated from the images."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    drive: DriveOptions = field(default_factory=DriveOptions)

    def run(self) -> None:
        names = [scenario.name for scenario in SCENARIOS]
        if unknown := [name for name in self.only if name not in names]:
            raise InputError(f"there is no scenario {unknown[0]!r}; there are: {', '.join(names)}")
        if not self.speeds or not all(_SPEEDS_KMH[0] <= speed <= _SPEEDS_KMH[1] for speed in self.speeds):
            raise InputError(f"--speeds takes speeds from {_SPEEDS_KMH[0]:g} to {_SPEEDS_KMH[1]:g} km/h")
        if self.seed < 0 or self.stretches < 1:
            raise InputError("--seed must be 0 or more, and --stretches 1 or more")
        if self.brake and self.drives:
            raise InputError("--brake needs the synthetic street: a recorded drive cannot be slowed down")
        require_new(self.json)
        drives = [drive for path in self.drives for drive in find_drives(path, "val", self.drive)]
        recorded = [stage for drive in drives for stage in recorded_stages(drive, self.camera_height, self.stretches)]

        from fdp_core.evaluation.scenarios.playing import HORIZONS
        from fdp_core.forecaster import Forecaster

        chosen = [scenario for scenario in SCENARIOS if scenario.name in (self.only or names)]
        camera = (recorded or self._synthetic(chosen[0]))[0].frames[0].camera
        forecaster = Forecaster(camera, HORIZONS, self.model, self.device, self.adapt, camera_height=self.camera_height)
        playing = tqdm(chosen, "playing", unit="scenario", disable=None, leave=False)
        scores = self._brake(playing, forecaster) if self.brake else self._score(playing, recorded, forecaster)
        if self.json:
            report = {"model": str(self.model or "default"), "odometry": self.odometry, "seed": self.seed}
            write_new(self.json, json.dumps(report | {"scores": scores}, indent=2).encode())

    def _score(self, scenarios: Iterable[Scenario], recorded: list[Stage], forecaster: "Forecaster") -> list[dict]:
        from fdp_core.evaluation.scenarios.playing import Play

        rows = []
        for scenario in scenarios:
            stages = recorded or self._synthetic(scenario)
            plays = [Play(scenario, stage, self.seed).scores(forecaster, self.odometry == "on") for stage in stages]
            rows.append((scenario.name, "drawn in" if recorded else "synthetic", pooled(plays)))
            if self.each:
                rows += [(scenario.name, stage.name, pooled([play])) for stage, play in zip(stages, plays, strict=True)]
        print(format_scenarios(rows))
        return [{"scenario": name, "where": where, **own} for name, where, own in rows]

    def _brake(self, scenarios: Iterable[Scenario], forecaster: "Forecaster") -> list[dict]:
        from fdp_core.evaluation.scenarios.braking import drive_with_brakes

        odometry = self.odometry == "on"
        rows = [
            (each.name, [drive_with_brakes(each, speed, self.seed, forecaster, odometry) for speed in self.speeds])
            for each in scenarios
        ]
        print(format_outcomes(self.speeds, rows))
        return [
            {"scenario": name, "speed_kmh": speed, **outcome._asdict()}
            for name, outcomes in rows
            for speed, outcome in zip(self.speeds, outcomes, strict=True)
        ]

    def _synthetic(self, scenario: Scenario) -> list[Stage]:
        return [
            synthetic_stage(speed, self.seed, scenario.curvature, scenario.sort == "near" and not self.brake)
            for speed in self.speeds
        ]
