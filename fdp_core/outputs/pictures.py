"""Depth in colour."""

import cv2
import numpy as np

type Colour = tuple[int, int, int]

_RED_AT_M, _BLUE_AT_M = 3.0, 80.0
_TICKS_M = (3, 5, 10, 20, 40, 80)


def colour_depth(depth_m: np.ndarray) -> np.ndarray:
    """(H, W, 3) uint8 RGB: red is near, blue is far, on a fixed log scale. Unknown is black."""
    nearness = np.log(_BLUE_AT_M / np.clip(np.nan_to_num(depth_m), _RED_AT_M, _BLUE_AT_M)) / np.log(
        _BLUE_AT_M / _RED_AT_M
    )
    rgb = cv2.cvtColor(cv2.applyColorMap((255 * nearness).astype(np.uint8), cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)
    rgb[np.isnan(depth_m)] = 0
    return rgb


def captioned(rgb: np.ndarray, text: str) -> np.ndarray:
    """The picture under a strip that holds the text."""
    strip = np.zeros((20, rgb.shape[1], 3), np.uint8)
    write_text(strip, text, (5, 14))
    return np.vstack([strip, rgb])


def colour_scale(width: int) -> np.ndarray:
    """A strip that says which colour is how many metres."""
    depth_m = np.geomspace(_RED_AT_M, 1.4 * _BLUE_AT_M, width)
    strip = captioned(colour_depth(np.tile(depth_m, (8, 1))), "")
    for tick_m in _TICKS_M:
        column = int(np.searchsorted(depth_m, tick_m))
        strip[6:, column] = 255
        write_text(strip, f"{tick_m} m", (column + 3, 15))
    return strip


def side_by_side(*pictures: np.ndarray) -> np.ndarray:
    height = max(map(len, pictures))
    return np.hstack([np.pad(each, ((0, height - len(each)), (0, 0), (0, 0))) for each in pictures])


def write_text(rgb: np.ndarray, text: str, at: tuple[int, int], colour: Colour = (255, 255, 255)) -> None:
    cv2.putText(rgb, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
