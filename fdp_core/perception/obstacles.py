"""Putting what is recognised into a scene: tracked objects as rigid things, and small things on the road."""

from typing import NamedTuple

import cv2
import numpy as np

from fdp_core.geometry.boxes import VEHICLE
from fdp_core.geometry.camera import Camera
from fdp_core.networks.inputs import FrameInput
from fdp_core.networks.recognition import Recognition
from fdp_core.perception.details import Detail
from fdp_core.perception.ego_motion import EgoMotion
from fdp_core.perception.objects.readout import read_out, rigid_depth_m
from fdp_core.perception.objects.tracker import Tracker
from fdp_core.perception.objects.tracks import UNKNOWN, Sighting
from fdp_core.perception.scene import Road, TrackedObject, Traffic
from fdp_core.perception.settings import PerceptionSettings
from fdp_core.perception.things.finder import ThingFinder


class Sighted(NamedTuple):
    """A frame's objects before they are measured. Images are (h, w)."""

    sightings: list[Sighting]
    network_m: np.ndarray  # the depth that they were outlined by
    owned: np.ndarray  # by a road user
    unsteady: np.ndarray  # by one that is no use to parallax: it moves, or is a person


class Obstacles(NamedTuple):
    depth_m: np.ndarray  # (h, w)
    error: np.ndarray  # (h, w), in log depth; NaN where no obstacle has set the depth
    upright: np.ndarray  # (h, w) bool: no road, however low
    traffic: Traffic
    remembered: np.ndarray  # (N, 3)


class ObstacleFinder:
    def __init__(self, view: Camera, settings: PerceptionSettings) -> None:
        self._settings, self._bearings = settings, view.halved().rays()[0, :, 0]
        self._tracker, self._things = Tracker(view, settings.objects), ThingFinder(view.halved(), settings.things)

    def move_on(self, elapsed_s: float, now_from_previous: np.ndarray) -> None:
        self._tracker.move_on(elapsed_s, now_from_previous)
        self._things.move_on(elapsed_s, now_from_previous)

    def sight(self, recognition: Recognition, network_m: np.ndarray, road: Road) -> Sighted:
        sightings = self._tracker.sight(recognition, network_m, road)
        owned, unsteady = np.zeros((2, *network_m.shape), bool)
        for each in sightings:
            if each.track.confirmed and (each.track.kind != UNKNOWN or each.whole):
                pixels = np.concatenate([each.pixels, each.fringe])
                owned.ravel()[pixels] = True
                unsteady.ravel()[pixels] = each.track.moves or each.whole or each.track.kind != VEHICLE
        return Sighted(sightings, network_m, owned, unsteady)

    def place(
        self,
        frame: FrameInput,
        recognition: Recognition,
        sighted: Sighted,
        fused_m: np.ndarray,
        plane: np.ndarray | None,
        velocity_mps: np.ndarray,
        detail: Detail,
        ego: EgoMotion,
    ) -> Obstacles:
        """`velocity_mps` is that of whatever moves and is of no known kind."""
        tracker = self._tracker
        tracker.measure(sighted.sightings, plane, detail, sighted.network_m)
        free = ~cv2.dilate(sighted.owned.view(np.uint8), None).view(bool)
        free &= (recognition.masks.own_vehicle < 0.5) & (True if frame.hidden is None else ~frame.hidden)
        things = self._things.step(detail, recognition.masks, fused_m, plane, free)

        depth_m, error, upright = fused_m.copy(), np.full_like(fused_m, np.nan), np.zeros_like(free)
        depth_m.ravel()[things.pixels[::-1]] = things.depth_m[::-1]  # the newest find wins a pixel
        error.ravel()[things.pixels], upright.ravel()[things.pixels] = self._settings.things.error, True
        velocity_mps = velocity_mps * ~upright
        # What is of no known kind has no track to say how sure its motion is.
        off_path_m = ego.off_path_m(self._bearings * depth_m, depth_m)
        may_stand = velocity_mps.any(0) & (np.abs(off_path_m) < self._settings.traffic.lane_half_width_m)
        by_track, objects, pixels = {each.track: each for each in sighted.sightings}, [], []
        for track in tracker.tracks:
            if not track.confirmed:
                continue
            slope = 0.0 if plane is None else float(plane[2])
            found = read_out(track, ego, slope, self._settings.objects)
            own = np.zeros(0, np.intp)
            if (each := by_track.get(track)) and each.pixels.size and (track.kind != UNKNOWN or each.whole):
                own = np.concatenate([each.fringe, each.pixels])
                depth_m.ravel()[own] = rigid_depth_m(
                    each, found, own, sighted.network_m, fused_m, self._settings.objects
                )
                velocity_mps.reshape(3, -1)[:, own] = found.velocity_mps[:, None]
                may_stand.ravel()[own] = found.may_stand or _is_passing(each, found)
                if each.whole or track.kind != VEHICLE:
                    upright.ravel()[each.pixels] = True
                    error.ravel()[own] = found.position_sigma_m[2] / found.near_m
            objects.append(found)
            pixels.append(own)
        return Obstacles(
            depth_m, error, upright, Traffic(velocity_mps, tuple(objects), tuple(pixels), may_stand), things.remembered
        )


def _is_passing(sighting: Sighting, found: TrackedObject) -> bool:
    """Alongside and driving on: the rest of it, now out of view, takes the place of what shows."""
    beside = not found.is_ahead and sighting.track.partial
    return bool(found.kind == "vehicle" and beside and found.velocity_mps[2] > 0 and not found.velocity_mps[0])
