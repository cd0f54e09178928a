"""`fdp bench`."""

import json
import platform
import re
from dataclasses import dataclass
from pathlib import Path

from fdp_core.errors import InputError
from fdp_core.evaluation.report import format_table
from fdp_core.files import require_new, write_new


@dataclass(frozen=True, kw_only=True)
class Bench:
    """Time the forecaster and the node beside the alternatives. Takes about three minutes, on an idle machine."""

    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    frames: int = 100
    """Frames timed for each row."""
    node: bool = True
    """Also time the node, over shared memory, if ROS is installed."""
    json: Path | None = None
    """Also write the rows to this new file."""

    def run(self) -> None:
        if not 1 <= self.frames <= 1000:
            raise InputError(f"--frames must be 1 to 1000, not {self.frames}")
        require_new(self.json)

        import torch
        from tqdm import tqdm

        from fdp_core.evaluation.benchmark.rows import measure
        from fdp_core.networks.runtime.devices import choose_device, fastest_dtype

        device = choose_device(self.device)
        rows = list(tqdm(measure(device, self.frames, self.node), "timing", unit="row", disable=None, leave=False))
        gpu = f"{torch.cuda.get_device_name(device)} and " if device.type == "cuda" else ""
        hardware = f"{gpu}{torch.get_num_threads()} threads of {_processor()}"
        hardware += f", {fastest_dtype(device)}, torch {torch.__version__}"
        verdicts = {True: "met", False: "MISSED", None: ""}
        print(format_table([("what", "result", "target", ""), *((*row[:3], verdicts[row.met]) for row in rows)]))
        print(f"\nOn {hardware}. Frames are synthetic and come at 10 Hz, and the peers have random weights.")
        if self.json:
            report = {"hardware": hardware, "rows": [row._asdict() for row in rows]}
            write_new(self.json, json.dumps(report, indent=2, default=bool).encode())


def _processor() -> str:
    described = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    return match[1] if (match := re.search(r"model name\s*: (.*)", described)) else platform.machine()
