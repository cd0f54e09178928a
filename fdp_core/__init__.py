"""Future depth from one camera."""

from typing import TYPE_CHECKING

from fdp_core.errors import InputError, StaleFrameError, UnusableFrameError
from fdp_core.geometry.camera import Camera

if TYPE_CHECKING:
    from fdp_core.forecaster import Forecaster

__all__ = ["Camera", "Forecaster", "InputError", "StaleFrameError", "UnusableFrameError"]


def __getattr__(name: str) -> object:
    # Importing torch takes seconds, which the replay node and `fdp --help` have no need to spend.
    if name == "Forecaster":
        from fdp_core.forecaster import Forecaster

        return Forecaster
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
