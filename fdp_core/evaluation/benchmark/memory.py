"""How much memory a process holds, on Linux."""

import re
from pathlib import Path


def resident_mb(pid: int) -> float:
    (kilobytes,) = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) / 1024
