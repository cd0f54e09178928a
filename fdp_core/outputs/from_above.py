"""The surroundings as a picture from above, in metres: obstacles, objects, the path and the time to contact."""

import math

import cv2
import numpy as np

from fdp_core.forecasting.clearance import Clearance
from fdp_core.forecasting.plans import Plan
from fdp_core.forecasting.surroundings import Raster, Surroundings
from fdp_core.forecasting.vehicle import Vehicle
from fdp_core.outputs.pictures import Colour, write_text
from fdp_core.perception.scene import TrackedObject

WIDTH, HEIGHT = 340, 500
KIND_COLOURS = {"vehicle": (90, 170, 255), "pedestrian": (255, 90, 255), "cyclist": (255, 90, 255)}
OBSTACLE, FREE, CONTACT = (255, 200, 60), (70, 200, 110), (255, 60, 60)
ARROW_S = 1.0  # an arrow ends where the object will be by then
_WHITE, _GREY = (255, 255, 255), (150, 150, 150)
_GROUND = np.array([(18, 18, 22), (38, 42, 46), (62, 70, 72)], np.uint8)  # unseen, blind and clear
_BEHIND_M, _AHEAD_M, _LINES_M = 5.0, 35.0, 10
_CELL_M = (_BEHIND_M + _AHEAD_M) / HEIGHT
_RASTER = Raster(np.array([-_BEHIND_M, -WIDTH * _CELL_M / 2]), _CELL_M, (WIDTH, HEIGHT))


def from_above(surroundings: Surroundings, plan: Plan | None, clearance: Clearance | None) -> np.ndarray:
    """(HEIGHT, WIDTH, 3) uint8 RGB, with ahead at the top. There is no plan while the motion is unknown."""
    ground = np.ascontiguousarray(surroundings.visibility(_RASTER).T[::-1, ::-1])
    rgb = cv2.LUT(cv2.merge([ground] * 3), np.resize(_GROUND, (1, 256, 3)))
    for ahead_m in range(0, int(_AHEAD_M), _LINES_M):
        row = int(_pixels(np.array([ahead_m, 0]))[1])
        cv2.line(rgb, (0, row), (WIDTH, row), (80, 80, 86))
        write_text(rgb, f"{ahead_m} m", (3, row - 3), _GREY)
    if plan is not None and clearance is not None:
        _draw_path(rgb, surroundings.vehicle, plan, clearance)
    marked = _RASTER.mark(np.zeros(_RASTER.shape, np.uint8), surroundings.obstacles_m(0), 1).T[::-1, ::-1]
    rgb[cv2.dilate(np.ascontiguousarray(marked), np.ones((2, 2), np.uint8)) > 0] = OBSTACLE
    cv2.fillConvexPoly(rgb, _pixels(surroundings.vehicle.outline_m), _WHITE)
    for each in surroundings.objects:
        _draw_object(rgb, each)
    hits = clearance is not None and math.isfinite(clearance.contact_s)
    return _under_banner(rgb, verdict(clearance), CONTACT if hits else (0, 0, 0))


def nothing_known() -> np.ndarray:
    return _under_banner(np.full((HEIGHT, WIDTH, 3), _GROUND[0]), "unknown: there is no usable picture", (150, 90, 0))


def verdict(clearance: Clearance | None) -> str:
    if clearance is None:
        return "the motion is not known"
    if math.isinf(clearance.contact_s):
        return f"no contact; path seen for {clearance.seen_m:.0f} m"
    return f"contact in {clearance.contact_s:.1f} s: {clearance.object.kind if clearance.object else 'obstacle'}"


def _draw_path(rgb: np.ndarray, vehicle: Vehicle, plan: Plan, clearance: Clearance) -> None:
    """Green as far as it is free, grey where it is not seen, and red after a contact."""
    _, driven_m, x, y, yaw = plan.samples.T
    path, corners_m = rgb.copy(), vehicle.outline_m @ (1, 1j) * np.exp(1j * yaw)[:, None] + (x + 1j * y)[:, None]
    footprints = _pixels(np.stack([corners_m.real, corners_m.imag], -1))
    for colour, until_m in ((CONTACT, np.inf), (_GREY, clearance.contact_m), (FREE, clearance.free_m)):
        for corners in footprints[driven_m <= until_m]:
            cv2.fillConvexPoly(path, corners, colour)
    cv2.addWeighted(path, 0.45, rgb, 0.55, 0, rgb)


def _draw_object(rgb: np.ndarray, each: TrackedObject) -> None:
    colour, place_m = KIND_COLOURS.get(each.kind, OBSTACLE), each.position_m[:2]
    half_m = (each.axes[:2, ::2] * np.maximum(each.size_m[::2], 0.7) / 2).T
    corners_m = place_m + np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)]) @ half_m
    cv2.polylines(rgb, [_pixels(corners_m)], True, colour, 2, cv2.LINE_AA)
    if each.velocity_mps.any():
        start, end = _pixels(np.array([place_m, place_m + each.displacement_m(ARROW_S)[:2]])).tolist()
        cv2.arrowedLine(rgb, start, end, colour, 2, cv2.LINE_AA, tipLength=7 / max(math.dist(start, end), 7))


def _under_banner(rgb: np.ndarray, text: str, colour: Colour) -> np.ndarray:
    rgb[:20] = colour
    write_text(rgb, text, (5, 14))
    return rgb


def _pixels(places_m: np.ndarray) -> np.ndarray:
    """(..., 2) columns and rows of the picture."""
    return np.rint((WIDTH - 1, HEIGHT - 1) - _RASTER.pixels(places_m)[..., ::-1]).astype(np.int32)
