"""The errors that users are meant to read."""


class InputError(ValueError):
    """A file, message or setting that cannot be used. The text is one line and names the cause."""


class StaleFrameError(InputError):
    """A frame that is late or repeated. Drop it and go on."""


def first_line(error: BaseException) -> str:
    """Another library's error, cut down to fit into one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
