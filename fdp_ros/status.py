"""What the node has to say about itself, on /diagnostics and in the log."""

import threading
import time
from collections import Counter, deque
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

_RECENT_S = 2.0
_LOG_EVERY_S = 10.0


class Status:
    def __init__(self, logger: Any) -> None:
        self._logger = logger
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter(
            dict.fromkeys(("received", "published", "lost", "dropped", "late", "refused"), 0)
        )
        self._faults: dict[str, tuple[float, str]] = {}
        self._logged: dict[str, float] = {}
        self._forecasts: deque[tuple[float, float, float]] = deque(maxlen=1000)  # when, step, age

    def count(self, what: str) -> None:
        with self._lock:
            self._counts[what] += 1

    def fault(self, subject: str, cause: str) -> None:
        """Stays on /diagnostics for a moment after it last happened."""
        now = time.monotonic()
        with self._lock:
            self._faults[subject] = now, cause
            if now - self._logged.get(subject, -_LOG_EVERY_S) >= _LOG_EVERY_S:
                self._logged[subject] = now
                self._logger.warning(cause)

    def published(self, step_s: float, age_s: float) -> None:
        with self._lock:
            self._counts["published"] += 1
            self._forecasts.append((time.monotonic(), step_s, age_s))

    def report(self, name: str, details: dict[str, str]) -> DiagnosticStatus:
        since = time.monotonic() - _RECENT_S
        with self._lock:
            causes = [cause for when, cause in self._faults.values() if when > since]
            recent = [forecast for forecast in self._forecasts if forecast[0] > since]
            values = {f"frames_{what}": str(count) for what, count in self._counts.items()}
        span_s = recent[-1][0] - recent[0][0] if recent else 0
        values["rate_hz"] = f"{(len(recent) - 1) / span_s if span_s else 0:.1f}"
        if recent:
            values["step_ms"] = f"{1e3 * sum(step for _, step, _ in recent) / len(recent):.1f}"
            values["age_ms"] = f"{1e3 * sum(age for _, _, age in recent) / len(recent):.1f}"
        level = DiagnosticStatus.WARN if causes else DiagnosticStatus.OK
        return DiagnosticStatus(
            level=level if recent else DiagnosticStatus.ERROR,
            name=name,
            message="; ".join(causes) or ("forecasting" if recent else "no forecast in the last 2 s"),
            hardware_id=details.get("device", ""),
            values=[KeyValue(key=key, value=value) for key, value in (values | details).items()],
        )
