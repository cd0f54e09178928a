"""Future depth from one camera."""

from importlib import import_module
from typing import TYPE_CHECKING

from fdp_core.errors import InputError, StaleFrameError, UnusableFrameError
from fdp_core.forecasting.plans import Plan
from fdp_core.forecasting.vehicle import Vehicle
from fdp_core.geometry.camera import Camera

if TYPE_CHECKING:
    from fdp_core.forecaster import Forecaster
    from fdp_core.rig import Rig

__version__ = "0.1.0"
__all__ = ["Camera", "Forecaster", "InputError", "Plan", "Rig", "StaleFrameError", "UnusableFrameError", "Vehicle"]


def __getattr__(name: str) -> object:
    # Importing torch takes seconds, which the replay node and `fdp --help` have no need to spend.
    if name in ("Forecaster", "Rig"):
        return getattr(import_module(f"{__name__}.{name.lower()}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
