"""Making many frames of few: other cameras, mountings and light, things brought nearer, and a bonnet."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.resampling import Resampler
from fdp_core.training.default.recipe import SampleSettings

_SKY_M = 1e6  # OpenCV's warps would smear an infinity


@dataclass(frozen=True)
class Labelled:
    rgb: np.ndarray  # (H, W, 3) uint8
    depth_m: np.ndarray  # (H, W) float32, NaN where unlabelled, +Inf for the sky
    camera: Camera


def random_view(source: Camera, size: tuple[int, int], settings: SampleSettings, rng: np.random.Generator) -> Camera:
    """A crop of that size, at a random focal length."""
    low, high = np.log(settings.focal_px)
    focal, stretch = np.exp(rng.triangular(low, (low + high) / 2, high)), np.exp(rng.normal(0, 0.025))
    zoomed = _zoomed(source, focal * stretch, focal / stretch)
    spares = zoomed.width - size[0], zoomed.height - size[1]
    left, top = (rng.uniform(min(0, spare), max(0, spare)) for spare in spares)
    return Camera(*size, zoomed.fx, zoomed.fy, zoomed.cx - left, zoomed.cy - top)


def seen_through(sample: Labelled, view: Camera, roll_deg: float, mirrored: bool) -> Labelled:
    source, size = sample.camera, (view.width, view.height)
    zoomed = _zoomed(source, view.fx, view.fy)
    view_from_zoomed = cv2.getRotationMatrix2D((zoomed.cx, zoomed.cy), roll_deg, 1)
    view_from_zoomed[:, 2] += (view.cx - zoomed.cx, view.cy - zoomed.cy)
    if mirrored:
        view_from_zoomed[0] = (0, 0, view.width - 1) - view_from_zoomed[0]
        view = replace(view, cx=view.width - 1 - view.cx)
    view_from_source = view_from_zoomed @ zoomed.matrix @ np.linalg.inv(source.matrix)
    if view.fx < source.fx:  # shrinking has to average
        rgb, view_from_rgb = Resampler(source, zoomed.width, zoomed.height)(sample.rgb), view_from_zoomed
    else:
        rgb, view_from_rgb = sample.rgb, view_from_source
    rgb = cv2.warpAffine(rgb, view_from_rgb, size, borderMode=cv2.BORDER_REPLICATE)
    depth_m = cv2.warpAffine(np.minimum(sample.depth_m, _SKY_M), view_from_source, size, flags=cv2.INTER_NEAREST)
    depth_m[depth_m == 0], depth_m[depth_m == _SKY_M] = np.nan, np.inf
    return Labelled(rgb, depth_m, view)


def remounted(sample: Labelled, rise_m: float) -> Labelled:
    """From a camera mounted that much higher. Needs dense depth."""
    shift = cv2.blur(sample.camera.fy * rise_m / np.maximum(sample.depth_m, 3), (5, 9))
    rows, columns = np.indices(shift.shape, np.float32)
    source_rows = rows
    for _ in range(3):  # the shift is known where a pixel comes from, not where it lands
        source_rows = rows - cv2.remap(shift, columns, source_rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    rgb = cv2.remap(sample.rgb, columns, source_rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    depth_m = cv2.remap(sample.depth_m, columns, source_rows, cv2.INTER_NEAREST, borderValue=np.nan)
    return Labelled(rgb, depth_m, sample.camera)


def with_pasted(sample: Labelled, donor: Labelled, max_zoom: float, rng: np.random.Generator) -> Labelled:
    """A slice of the donor's scene, brought nearer, shows wherever it is in front. Both need dense depth.

    Magnifying about the horizon is what coming nearer looks like, and leaves a level road where it was.
    """
    view, zoom = sample.camera, max_zoom ** rng.random()
    width = max(16, int(view.width * rng.uniform(0.15, 0.6)))
    left = int(rng.integers(view.width - width + 1))
    # The middle of a picture is mostly empty road, so any bearing of the donor may be taken.
    bearing = (rng.uniform(0.1, 0.9) * donor.camera.width - donor.camera.cx) / donor.camera.fx
    window = Camera(width, view.height, view.fx * zoom, view.fy * zoom, width / 2 - bearing * view.fx * zoom, view.cy)
    piece = seen_through(donor, window, 0.0, rng.random() < 0.5)
    piece_m, columns = piece.depth_m / np.float32(zoom), slice(left, left + width)
    rgb, depth_m = sample.rgb.copy(), sample.depth_m.copy()
    standing_m = piece_m[np.isfinite(piece_m) & (np.arange(view.height)[:, None] < view.cy + 0.05 * view.fy * zoom)]
    limit_m = 1.4 * np.quantile(standing_m, rng.uniform(0, 0.5)) if standing_m.size else 0.0
    in_front = (piece_m < np.minimum(1.03 * depth_m[:, columns], limit_m)) & (piece_m > 2)
    share = cv2.blur(in_front.astype(np.float32), (2, 2))
    rgb[:, columns] = cv2.blendLinear(piece.rgb, rgb[:, columns], share, 1 - share)
    depth_m[:, columns] = np.where(in_front, piece_m, depth_m[:, columns])
    return Labelled(rgb, depth_m, view)


def with_bonnet(sample: Labelled, rng: np.random.Generator) -> Labelled:
    """The vehicle's own bonnet, labelled as the road behind it, so that it never becomes an obstacle."""
    view = sample.camera
    below = ((np.arange(view.height, dtype=np.float32) - view.cy) / view.fy)[:, None]
    across = np.linspace(-1, 1, view.width, dtype=np.float32) + rng.normal(0, 0.08)
    inward = below - rng.uniform(0.22, 0.42) - rng.uniform(0, 0.15) * np.abs(across) ** rng.uniform(2, 4)
    drops_m = (sample.depth_m * below)[np.isfinite(sample.depth_m) & (below > 0.15)]
    if not (covered := inward > 0).any() or not drops_m.size:
        return sample
    gloss = rng.uniform(0, 0.6)
    paint = np.clip(rng.uniform(0, 255) + rng.normal(0, 30, 3), 0, 255) * (1 - gloss)
    bonnet = cv2.blur(sample.rgb[::-1], (int(rng.integers(3, 25)), 3)) * np.float32(gloss) + paint.astype(np.float32)
    for start in rng.uniform(0, 0.2, 2):  # wipers, a rack or the dashboard
        bonnet[(inward > start) & (inward < start + rng.exponential(0.03))] *= rng.uniform(0.1, 1)
    rgb = np.where(covered[..., None], bonnet.astype(np.uint8), sample.rgb)
    road_m = np.quantile(drops_m, 0.8) / np.maximum(below, 0.1)
    return Labelled(rgb, np.where(covered, road_m, sample.depth_m).astype(np.float32), view)


def relit(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    saturation = rng.uniform(0.5, 1.4)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    if rng.random() < 0.2:  # a red lorry is as near as a blue one
        mixing = mixing[rng.permutation(3)]
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.25))
    levels = levels * np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.07, 3)) + rng.normal(0, 0.03)
    rgb = cv2.LUT(cv2.transform(rgb, mixing), np.clip(levels * 255, 0, 255).astype(np.uint8)[None])
    return cv2.GaussianBlur(rgb, (3, 3), rng.uniform(0.3, 0.9)) if rng.random() < 0.2 else rgb


def _zoomed(camera: Camera, fx: float, fy: float) -> Camera:
    return camera.resized(round(camera.width * fx / camera.fx), round(camera.height * fy / camera.fy))
