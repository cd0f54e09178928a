"""Each pixel's depth from optical flow against an earlier frame, which is first warped by the depth so far."""

from typing import NamedTuple

import cv2
import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.triangulation import Tracks, along_epipolar_lines
from fdp_core.networks.inputs import DETAIL_PX
from fdp_core.perception.dense.settings import DenseSettings
from fdp_core.perception.tracking import earlier_pixels

_FARTHEST_M = 200.0
_BRIGHTNESS_PX = 7  # across the window over which the exposure counts as the same


class Measured(NamedTuple):
    """(h, w) each. Right for what stands still."""

    log_depth: np.ndarray
    variance: np.ndarray  # of that; huge where nothing was measured


class DenseMatcher:
    def __init__(self, camera: Camera, settings: DenseSettings) -> None:
        """`camera` is the scene's."""
        self._camera, self._settings, self._rays = camera, settings, camera.rays().reshape(-1, 3)
        self._detail = camera.resized(DETAIL_PX * camera.width, DETAIL_PX * camera.height)
        self._size = self._detail.width // 2, self._detail.height // 2
        self._grid, self._own_grid = (
            cv2.merge(list(np.indices(size[::-1], np.float32)[::-1]))
            for size in (self._size, (camera.width, camera.height))
        )
        self._flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(0)
        self._flow.setCoarsestScale(0)  # the warp leaves a pixel or two
        self._flow.setPatchSize(settings.patch_px)
        self._flow.setPatchStride(settings.stride_px)
        self._flow.setGradientDescentIterations(settings.iterations)

    def measure(
        self, now: np.ndarray, earlier: np.ndarray, earlier_from_now: np.ndarray, depth_m: np.ndarray
    ) -> Measured:
        """The pictures are grey, in detail."""
        camera, settings, detail = self._camera, self._settings, self._detail
        lookup = earlier_pixels(1 / depth_m, camera, detail, earlier_from_now)
        warped = cv2.remap(
            earlier, cv2.resize(lookup, now.shape[::-1]), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        now, warped = (cv2.resize(each, self._size, interpolation=cv2.INTER_AREA) for each in (now, warped))
        flow = self._flow.calc(now, warped, None)
        matched = cv2.remap(warped, self._grid + flow, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        mismatch = cv2.subtract(now, matched, dtype=cv2.CV_32F)
        mismatch -= cv2.blur(mismatch, (_BRIGHTNESS_PX, _BRIGHTNESS_PX))
        across, down = (cv2.Sobel(now, cv2.CV_32F, axis, 1 - axis, scale=1 / 8) for axis in (1, 0))
        xx, xy, yy, left_over = (
            self._shrunk(each).ravel() for each in (across * across, across * down, down * down, mismatch * mismatch)
        )

        there = self._own_grid + self._shrunk(flow) * np.float32(camera.width / self._size[0])
        x, y = (
            each.ravel()
            for each in cv2.split(cv2.remap(lookup, there, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE))
        )
        inside = (x > 2) & (x < detail.width - 3) & (y > 2) & (y < detail.height - 3)
        matches = np.array(
            [(x - np.float32(detail.cx)) / np.float32(detail.fx), (y - np.float32(detail.cy)) / np.float32(detail.fy)]
        )
        tracks = Tracks(np.zeros(0), self._rays, matches.T, depth_m)
        inverse, off_line, per_inverse_m, (right, lower) = along_epipolar_lines(
            tracks, earlier_from_now.astype(np.float32)
        )
        inverse, focal_px = np.maximum(inverse, 1 / _FARTHEST_M), np.float32(camera.focal)

        texture = right * right * xx + 2 * right * lower * xy + lower * lower * yy + 1e-3
        slant = ((right * right - lower * lower) * xy + right * lower * (yy - xx)) / texture
        variance_px = settings.floor_px**2 + settings.mismatch_gain * (left_over + settings.noise_levels**2) / texture
        variance_px += np.square(settings.off_line_gain * focal_px * off_line) + np.square(settings.slant_gain * slant)
        # By the mean of the guess and the measurement: either alone would favour what it puts too near.
        disparity_px2 = np.square(focal_px * per_inverse_m) * inverse / depth_m.ravel() * inside + 1e-9
        return Measured(-np.log(inverse).reshape(depth_m.shape), (variance_px / disparity_px2).reshape(depth_m.shape))

    def _shrunk(self, image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, (self._camera.width, self._camera.height))
