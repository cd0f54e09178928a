import json
import runpy
from types import SimpleNamespace

import numpy as np
import pytest

from fdp_core import InputError, Vehicle
from fdp_core.cli import main
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import World, wall
from fdp_core.evaluation.scenarios import braking
from fdp_core.evaluation.scenarios.catalogue import DURATION_S, SCENARIOS, Approach
from fdp_core.evaluation.scenarios.playing import Play
from fdp_core.evaluation.scenarios.report import pooled
from fdp_core.evaluation.scenarios.stages import recorded_stages
from tests.conftest import ROOT
from tests.driving import CAMERA

BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}


@pytest.fixture(scope="module")
def stage():
    """A recording of an empty road at 10 m/s, whose camera's height has to be measured."""
    (stage,) = recorded_stages(SyntheticDrive(World(speed_mps=10, camera_height_m=1.4), CAMERA, 33), None, 3)
    return stage


class Answering:
    """Gives clouds that are a function of the time and the horizon."""

    def __init__(self, cloud, contact_s=lambda _: np.inf):
        self._contact_s = contact_s
        self.reset, self.follow, self._cloud = lambda: None, lambda *_: None, cloud

    def step(self, rgb, time_s, pose, images_for):
        return SimpleNamespace(
            fault="",
            camera=CAMERA,
            objects=(),
            obstacles=lambda horizon: self._cloud(time_s, horizon),
            plan=None,
            check=lambda _: [SimpleNamespace(contact_s=self._contact_s(time_s))],
        )


def post(x_m, z_m):
    return np.column_stack([np.full(200, x_m), np.linspace(0.2, 1.3, 200), np.full(200, z_m)])


@pytest.mark.parametrize("speed_mps", [5.5, 16.7])
@pytest.mark.parametrize(
    "scenario", [each for each in SCENARIOS if each.sort != "harmless"], ids=lambda each: each.name
)
def test_every_hazard_ends_just_short_of_contact(scenario, speed_mps):
    box = scenario.boxes(Approach(speed_mps * DURATION_S, np.random.default_rng(1)))[0]
    gap_m = box.pose(World().world_from_road, DURATION_S)[0, 3] - box.size_m[0] / 2 - speed_mps * DURATION_S
    assert 0.99 < gap_m < 6.01
    aside_m = box.pose(World().world_from_road, DURATION_S + gap_m / speed_mps)[1, 3]
    assert abs(aside_m) < 0.9 + box.size_m[1] / 2


def test_a_crate_is_drawn_where_a_pinhole_puts_it(stage):
    play = Play(BY_NAME["crate"], stage, 0)
    frame, shown = list(play.frames())[-1]
    rows = np.flatnonzero(np.isfinite(shown.depth_m).any(1))
    assert np.nanmin(shown.depth_m) == pytest.approx(4.75, abs=0.01)
    assert rows[0] == pytest.approx(59.5 + 240 * 1.0 / 5.25, abs=1)
    changed = (frame.rgb != stage.frames[-1].rgb).any(2)
    assert np.flatnonzero(changed.any(1))[0] == pytest.approx(rows[0], abs=2)


def test_a_crossing_person_is_placed_only_by_a_forecast_that_moves_him(stage):
    play = Play(BY_NAME["crossing-adult"], stage, 0)
    person = play.boxes[0]

    def score(moves, too_far=1.0):
        def cloud(time_s, horizon):
            left_m = person.left_m + person.left_mps * (time_s + moves * horizon)
            return post(-left_m, too_far * (person.along_m - 10 * time_s))

        scores = pooled([play.scores(Answering(cloud), True)])
        return scores["seen"], scores["placed"], round(scores["velocity_error_mps"], 2)

    assert score(moves=1) == (1, 1, 1.4)
    assert score(moves=-0.2) == (1, 0, 1.4)
    assert score(moves=1, too_far=1.15) == (0, 0, 1.4)


@pytest.mark.parametrize(("x_m", "z_m", "false_alarm"), [(0.5, 10, 1), (1.2, 10, 0), (0.5, 13, 0)])
def test_a_false_alarm_is_in_what_the_next_second_sweeps(x_m, z_m, false_alarm, stage):
    scores = Play(BY_NAME["person-at-kerb"], stage, 0).scores(Answering(lambda *_: post(x_m, z_m)), True)
    assert pooled([scores])["false_alarm"] == false_alarm


@pytest.mark.parametrize("world", [World(speed_mps=1), World((wall(38),), speed_mps=10)], ids=["slow", "blocked"])
def test_a_drive_with_no_room_is_refused(world):
    with pytest.raises(InputError, match="no 3 s of a clear"):
        recorded_stages(SyntheticDrive(world, CAMERA, 32), None, 3)


def test_the_command_names_what_is_wrong():
    with pytest.raises(SystemExit, match="no scenario 'moose'; there are: standing-car"):
        main(["scenarios", "--only", "moose"])
    with pytest.raises(SystemExit, match="5 to 130 km/h"):
        main(["scenarios", "--speeds", "nan"])


def test_the_shipped_model_sees_what_is_in_the_way(tmp_path):
    names = ["slower-car", "crossing-adult", "crate", "near-wall", "person-at-kerb"]
    main(["scenarios", "--speeds", "20", "--only", *names, "--json", str(tmp_path / "scores.json")])
    car, adult, crate, near, kerb = json.loads((tmp_path / "scores.json").read_text())["scores"]
    assert car["velocity_error_mps"] < 1
    assert car["covered"] > 0.85
    assert adult["seen"] >= 0.9
    assert adult["placed"] >= 0.8
    assert adult["timed"] >= 0.85
    assert crate["seen"] >= 0.9
    assert near["near_error_m"] < 0.3
    assert kerb["false_alarm"] == 0


@pytest.mark.parametrize(("late_s", "timed"), [(0.3, 1), (0.4, 0)])
def test_a_contact_is_timed_within_a_third_of_a_second(late_s, timed, stage):
    answers = Answering(lambda *_: post(0, 0), lambda time_s: 3 + (6 - 0.15 - 1.7) / 10 - time_s + late_s)
    assert pooled([Play(BY_NAME["crossing-adult"], stage, 0).scores(answers, True)])["timed"] == timed


@pytest.mark.parametrize(("warned_s", "impact_mps"), [(2.5, 0), (3.2, 50 / 9 - 8 * 0.233), (9, 50 / 9)])
def test_the_speed_at_impact_follows_from_when_the_brakes_bite(warned_s, impact_mps):
    """At 20 km/h the front reaches the car at 3.594 s. From 3.4 s, 1.078 m are left, which take 0.233 s."""
    answers = Answering(None, lambda time_s: 0 if time_s > warned_s - 0.01 else np.inf)
    answers.vehicle = Vehicle()
    outcome = braking.drive_with_brakes(BY_NAME["standing-car"], 20, 0, answers, True)
    assert outcome.impact_kmh / 3.6 == pytest.approx(impact_mps, abs=0.12)


def test_the_examples_rule_is_the_one_that_drives():
    rule = runpy.run_path(ROOT / "examples/brake.py")["must_brake"]
    cases = np.random.default_rng(0).uniform(0, (3, 30), (200, 2)).tolist()
    assert [rule(*case) for case in cases] == [braking.must_brake(*case) for case in cases]


def test_the_example_brakes_for_the_person_and_for_nothing_before(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["brake.py"])
    runpy.run_path(ROOT / "examples/brake.py", run_name="__main__")
    when, _, _, kind, *_ = capsys.readouterr().out.split()
    assert (float(when), kind) == (pytest.approx(7 - 1.15, abs=0.2), "pedestrian")


def test_in_closed_loop_the_shipped_model_stops_for_a_child_and_not_for_a_bystander(tmp_path):
    main(
        [
            "scenarios",
            "--brake",
            "--speeds",
            "20",
            "--only",
            "hidden-child",
            "person-at-kerb",
            "--json",
            f"{tmp_path}/s",
        ]
    )
    child, bystander = json.loads((tmp_path / "s").read_text())["scores"]
    assert (child["impact_kmh"], bystander["braked_s"]) == (0, None)
    assert child["braked_s"] > 2
