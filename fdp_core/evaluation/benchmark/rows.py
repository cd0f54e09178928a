"""The benchmark's measurements, each beside its target."""

import importlib.util
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from fdp_core.drives import Frame
from fdp_core.drives.folder import FolderDrive, write_folder
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.errors import InputError
from fdp_core.evaluation.benchmark.peers import (
    as_written_ms,
    compiled_depth_anything_ms,
    depth_anything_ms,
    paper_model,
)
from fdp_core.evaluation.benchmark.timing import street_frames, time_ms
from fdp_core.forecaster import Forecaster
from fdp_core.forecasting.plans import Plan
from fdp_core.networks.base import channels_last
from fdp_core.networks.model_files import load_model
from fdp_core.training.default.recipe import DefaultRecipe, SampleSettings
from fdp_core.training.default.supervised import Supervised
from fdp_core.training.loop import load_batches

HORIZONS = (0.1, 0.3, 1.0)
_WARM_UP, _PERIOD_S = 5, 0.1
_FIRST_FORECAST = """
import numpy
from fdp_core import Camera, Forecaster
Forecaster(Camera(1242, 375, 720, 720, 620, 180), device="{device}").step(numpy.zeros((375, 1242, 3), "uint8"), 0)
"""


class Row(NamedTuple):
    what: str
    result: str
    target: str = ""
    met: bool | None = None  # None where there is no target, or nothing was measured


def step_ms(forecaster: Forecaster, frames: list[Frame], period_s: float = _PERIOD_S) -> np.ndarray:
    """With one cloud, from a model that has them."""

    def step(frame: Frame) -> None:
        forecast = forecaster.step(frame.rgb, frame.stamp or 0.0, frame.pose)
        if forecast.scene is not None:
            forecast.obstacles(forecaster.horizons[0])

    times_ms = time_ms([partial(step, frame) for frame in frames], _WARM_UP, period_s)
    forecaster.close()
    return times_ms


def measure(device: torch.device, count: int, with_node: bool) -> Iterator[Row]:
    """`count` frames are timed for each row; slow peers get fewer."""
    frames = street_frames(1242, 375, count + _WARM_UP)
    ours = partial(Forecaster, frames[0].camera, HORIZONS, device=str(device), realtime=True)
    adapting, plain = step_ms(ours(), frames), step_ms(ours(adapt="off"), frames)
    visual = step_ms(ours(), [replace(frame, pose=None) for frame in frames])
    medians = {"with odometry": float(np.median(adapting)), "without odometry": float(np.median(visual))}
    paper = paper_model()
    written_ms = as_written_ms(paper, device, max(1, count // 30))
    peers = [("the paper's network", written_ms, 100)]
    try:
        peers.insert(0, ("Depth Anything V2 Small", depth_anything_ms(device, max(1, count // 10)), 20))
        if device.type == "cpu":
            peers.insert(
                0, ("Depth Anything V2 Small in ONNX Runtime", compiled_depth_anything_ms(max(1, count // 10)), 10)
            )
    except InputError as error:
        yield Row("Against Depth Anything V2 Small", f"not measured: {error}")
    for peer, peer_ms, factor in peers:
        for case, ours_ms in medians.items():
            yield _speed_up(f"Step {case}, against {peer}", ours_ms, peer_ms, factor)
    streaming = Forecaster(frames[0].camera, None, paper, str(device), "off")
    streaming_ms = float(np.median(step_ms(streaming, frames[: _WARM_UP + max(1, count // 10)], 0)))
    yield _speed_up("Streaming paper-3dcnn, against the same", streaming_ms, written_ms, 4)
    yield Row("Step with odometry, in torch", f"{np.median(step_ms(ours(runtime='torch'), frames)):.1f} ms")
    yield from _plan_rows(ours(), frames)
    busy_ms, idle_ms = np.percentile(adapting, 99), np.percentile(plain, 99)
    result = f"{busy_ms:.1f} / {idle_ms:.1f} ms = {busy_ms / idle_ms:.2f}x"
    yield Row("p99 step, adapting / not", result, "at most 2x", busy_ms <= 2 * idle_ms)
    if device.type == "cuda":
        met = medians["with odometry"] < 2 and busy_ms < 4
        yield Row("GPU, host to host: median, p99", f"{medians['with odometry']:.1f}, {busy_ms:.1f} ms", "2, 4 ms", met)
    else:
        yield Row("GPU, host to host", "not measured: no CUDA device in use", "2, 4 ms")
    start_s = _process_s(_FIRST_FORECAST.format(device=device))
    yield Row("Start to first forecast, imports included", f"{start_s:.1f} s", "under 5 s", start_s < 5)
    share = _loader_share(device, max(2, count // 4))
    yield Row("Training: waiting for the loader", f"{share:.1%} of a step", "under 10%", share < 0.1)
    if with_node:
        yield from _node_rows(device, count, medians["with odometry"])


def _plan_rows(forecaster: Forecaster, frames: list[Frame]) -> Iterator[Row]:
    plans = [
        Plan.arc(speed_mps, curvature)
        for speed_mps in np.linspace(2, 14, 10)
        for curvature in np.linspace(-0.08, 0.08, 10)
    ]
    times_ms = []
    for frame in frames:
        forecast = forecaster.step(frame.rgb, frame.stamp or 0.0, frame.pose, images_for=())
        times_ms.append(time_ms([partial(forecast.check, each) for each in ([], plans, 10 * plans)], 0))
    forecaster.close()
    once_ms, hundred_ms, thousand_ms = np.median(times_ms[_WARM_UP:], 0)
    yield Row("Laying a scene flat, once a frame", f"{once_ms:.1f} ms")
    yield Row(
        "Checking 100 plans of 2 s, and 1,000",
        f"{hundred_ms:.1f}, {thousand_ms:.1f} ms",
        "2, 20 ms",
        hundred_ms < 2 and thousand_ms < 20,
    )


def _speed_up(what: str, ours_ms: float, peer_ms: float, factor: int) -> Row:
    result = f"{ours_ms:.1f} / {peer_ms:.0f} ms = {peer_ms / ours_ms:.1f}x"
    return Row(what, result, f"{factor}x", peer_ms >= factor * ours_ms)


def _process_s(code: str) -> float:
    """To the code's last line, at best of two, so that the disk cache is warm."""

    def once() -> float:
        start = time.time()
        command = [sys.executable, "-c", f"{code}\nimport time; print(time.time())"]
        return float(subprocess.run(command, capture_output=True, check=True).stdout) - start

    return min(once(), once())


def _loader_share(device: torch.device, steps: int) -> float:
    network = channels_last(load_model().network, device).train()
    with tempfile.TemporaryDirectory() as folder:
        write_folder(SyntheticDrive(frames=8), Path(folder))
        recipe = DefaultRecipe(samples=SampleSettings(synthetic_share=0))
        phase, waited_s = Supervised(network, recipe, [FolderDrive(Path(folder))]), []
        marks = [time.perf_counter()]
        for batch in load_batches(phase, range(steps + 1)):
            waited_s.append(time.perf_counter() - marks[-1])
            phase.backward(batch)["depth"].item()
            phase.optimiser.step()
            marks.append(time.perf_counter())
    return sum(waited_s[1:]) / (marks[-1] - marks[1])


def _node_rows(device: torch.device, count: int, step_median_ms: float) -> Iterator[Row]:
    if importlib.util.find_spec("rclpy") is None:
        yield Row("The node", "not measured: rclpy is not installed")
        return
    # A process of its own, since the core imports nothing of ROS's.
    command = [sys.executable, "-m", "fdp_ros.bench", "--device", str(device), "--frames", str(count)]
    if (finished := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise InputError(f"timing the node failed: {finished.stderr.strip().splitlines()[-1]}")
    small, large, four = json.loads(finished.stdout.splitlines()[-1])
    extra_ms = small["median_ms"] - step_median_ms
    result = f"{small['median_ms']:.1f} ms = step + {extra_ms:.1f} ms"
    yield Row("Node, image to three forecasts, 1242x375", result, "step + 4 ms", extra_ms <= 4)
    result = f"{large['answered']:.0%} answered, age {large['early_ms']:.0f} then {large['late_ms']:.0f} ms"
    keeps_up = large["answered"] >= 0.99 and large["late_ms"] < large["early_ms"] + 10
    yield Row("Node, 1920x1080 at 30 Hz", result, "keeps up", keeps_up)
    result = f"{large['early_mb']:.0f} then {large['late_mb']:.0f} MB"
    yield Row(
        "Node, resident memory", result, "under 1200 MB", large["late_mb"] < 1200 if device.type == "cpu" else None
    )
    yield Row("Node, four cameras at 10 Hz", f"{four['answered']:.0%} answered", "99%", four["answered"] >= 0.99)
    extra_mb = (four["late_mb"] - small["late_mb"]) / 3
    yield Row("Node, memory for each further camera", f"{extra_mb:.0f} MB", "under 100 MB", extra_mb < 100)
