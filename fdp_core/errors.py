"""The errors that users are meant to read."""


class InputError(ValueError):
    """A file, message or setting that cannot be used. The text is one line and names the cause."""


class StaleFrameError(InputError):
    """A frame that is late or repeated. Drop it and go on."""


class UnusableFrameError(InputError):
    """A cloud was asked of a frame with a fault. An empty one would read as a clear road."""


class UncalibratedError(InputError):
    """Pictures whose focal length nobody gave."""


class NoParallaxError(InputError):
    """A drive in which nothing can be triangulated in true metres."""


class HorizonError(InputError, KeyError):
    """A horizon that the forecast does not have."""

    __str__ = InputError.__str__  # KeyError's would put the text in quotes


def first_line(error: BaseException) -> str:
    """Another library's error, cut down to fit into one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
