"""The demo's rate, latency and error."""

import numpy as np

from fdp_core.drives import Drive, IndexedDrive
from fdp_core.evaluation.report import format_scores
from fdp_core.evaluation.scoring import Scorer
from fdp_core.horizons import DEFAULT_HORIZONS
from fdp_core.outputs.folder import ForecastFolder
from fdp_ros.demo.session import Session

_WARM_UP_FRAMES = 5


def summarise(drive: Drive, session: Session, forecasts: ForecastFolder) -> str:
    warm = session.exchanges[_WARM_UP_FRAMES:]
    answered = [exchange for exchange in warm if exchange.complete]
    lines = [""]
    if len(answered) > 1:
        arrivals = np.array([max(exchange.received.values()) for exchange in answered])
        latencies_ms = 1e3 * (arrivals - [exchange.sent for exchange in answered])
        camera_hz, lost = (len(warm) - 1) / (warm[-1].sent - warm[0].sent), len(warm) - len(answered)
        rate_hz, (median_ms, p99_ms) = 1 / np.diff(arrivals).mean(), np.percentile(latencies_ms, (50, 99))
        lines += [
            f"Rate       {rate_hz:.1f} Hz, from a camera at {camera_hz:.1f} Hz",
            f"Lost       {lost} of {len(warm)} frames ({lost / len(warm):.1%}) after the first {_WARM_UP_FRAMES}",
            f"Latency    median {median_ms:.0f} ms, 99th percentile {p99_ms:.0f} ms, "
            f"from image published to all {len(DEFAULT_HORIZONS)} depth images received",
        ]
    said = session.diagnostics
    lines.append(
        f"Node       on {said['device']}; motion from {said['odometry']}; "
        f"{said['adaptation_steps']} adaptation steps, now: {said['adaptation']}"
    )
    if not (isinstance(drive, IndexedDrive) and drive.has_any_depth()):
        return "\n".join([*lines, "Error      not measured: the drive has no depth maps"])
    scorer = Scorer(drive, DEFAULT_HORIZONS)
    for exchange in session.exchanges:
        scorer.add(exchange.index, {horizon: forecasts.read(exchange.name, horizon) for horizon in DEFAULT_HORIZONS})
    return "\n".join(
        [*lines, "Error      of what the node published:\n", format_scores([(drive.name, scorer.scores())])]
    )
