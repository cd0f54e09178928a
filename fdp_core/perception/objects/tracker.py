"""Keeping the tracks: moving them on, matching them with a frame's boxes, and starting and ending them."""

import itertools

import numpy as np
from scipy.optimize import linear_sum_assignment

from fdp_core.geometry.boxes import CYCLIST, VEHICLE, Boxes, areas, overlaps, shared_areas
from fdp_core.geometry.camera import Camera
from fdp_core.networks.recognition import Recognition
from fdp_core.perception.details import Detail
from fdp_core.perception.objects import filter as kalman
from fdp_core.perception.objects.filter import LOG_HEIGHT, NEAREST_M, VZ, X, Z
from fdp_core.perception.objects.from_boxes import measure_boxes
from fdp_core.perception.objects.from_pixels import measure_pixels
from fdp_core.perception.objects.outlines import outline
from fdp_core.perception.objects.settings import ObjectSettings
from fdp_core.perception.objects.tracks import BOTTOM, LEFT, RIGHT, UNKNOWN, Sighting, Track
from fdp_core.perception.scene import Road

_USUAL_FRAME_S = 0.1
_ids = itertools.count(1)  # shared, so that none comes twice after a clock jump


class Tracker:
    def __init__(self, view: Camera, settings: ObjectSettings) -> None:
        self._view, self._settings = view, settings
        self._size = (view.width, view.height) * 2
        self.tracks: list[Track] = []
        self._frame_s = _USUAL_FRAME_S

    def move_on(self, elapsed_s: float, now_from_previous: np.ndarray) -> None:
        self._frame_s = elapsed_s
        if not self.tracks:
            return
        dynamics = [self._settings.of(track.kind) for track in self.tracks]
        before = np.array([track.mean for track in self.tracks]), np.array([track.covariance for track in self.tracks])
        means, covariances = kalman.predicted(*before, dynamics, elapsed_s, now_from_previous, self._settings)
        for track, mean, covariance in zip(self.tracks, means, covariances, strict=True):
            track.foot_m = float(now_from_previous[1] @ (track.mean[X], track.foot_m, track.mean[Z], 1))
            track.mean, track.covariance = mean, covariance
            track.age_s, track.unseen_s = track.age_s + elapsed_s, track.unseen_s + elapsed_s
        self.tracks = [track for track in self.tracks if self._lives(track)]
        # In a crowd it is the farthest that go.
        self.tracks = sorted(self.tracks, key=lambda track: track.mean[Z])[: self._settings.max_tracks]

    def sight(self, recognition: Recognition, depth_m: np.ndarray, road: Road) -> list[Sighting]:
        """Where each track is in this frame, whose (h, w) depth is the network's at the scale that parallax found."""
        settings, boxes = self._settings, recognition.boxes
        boxes = boxes._replace(edges=boxes.edges.clip(0, self._size))
        columns, rows = ((boxes.edges[:, :2] + boxes.edges[:, 2:]) / 4 - 0.01).astype(int).T
        boxes = boxes.where(
            (boxes.sizes > (1, settings.min_height_px)).all(1) & (recognition.masks.own_vehicle[rows, columns] < 0.5)
        )
        predicted, weight = self._predicted_edges(), min(self._frame_s / _USUAL_FRAME_S, 1.0)
        matches, sightings = self._matches(predicted, boxes), []
        for index, track in enumerate(self.tracks):
            found, near = matches.get(index), track.confirmed and self._is_too_near(track, predicted[index])
            if found is not None:
                track.called(int(boxes.kinds[found]))
                track.unseen_s = 0.0
            if near and (found is None or track.mean[Z] < settings.boxes_nearest_m):
                sightings.append(Sighting(track, predicted[index], whole=True))
            elif found is not None:
                sightings.append(Sighting(track, boxes.edges[found], boxes.scores[found]))
            elif track.confirmed and areas(predicted[index]) > 4 and track.unseen_s < settings.drawn_unseen_s:
                sightings.append(Sighting(track, predicted[index]))
            if found is not None or not track.confirmed:
                gained = (0 if found is None else boxes.scores[found]) - settings.neutral_score
                track.evidence = min(track.evidence + weight * gained, settings.max_evidence)
        new = ~np.isin(np.arange(len(boxes.scores)), list(matches.values())) & (boxes.scores > settings.neutral_score)
        if wholes := [each.edges for each in sightings if each.whole]:  # whose parts look like vehicles of their own
            new &= (boxes.kinds != VEHICLE) | ~shared_areas(boxes.edges, np.array(wholes)).any(1)
        sightings += itertools.starmap(self._start, zip(*boxes.where(new), strict=True))
        for track in self.tracks:
            track.confirmed |= track.evidence >= settings.confirmed_evidence
        self._add_blocker(sightings, depth_m, road)
        outline(sightings, recognition.masks, depth_m, road.mask)
        # A box with no pixels of its own repeats another, or lies beyond range.
        usable = [each for each in sightings if each.network_m < settings.farthest_m or each.whole]
        ended = {each.track for each in sightings if each not in usable and not each.track.mean.size} | self._doubles(
            usable
        )
        self.tracks = [track for track in self.tracks if track not in ended]
        return [each for each in usable if each.track not in ended]

    def measure(self, sightings: list[Sighting], plane: np.ndarray | None, detail: Detail, depth_m: np.ndarray) -> None:
        measure_boxes([each for each in sightings if each.detected], self._view, plane, self._frame_s, self._settings)
        rigid = [each for each in sightings if each.track.confirmed and (each.detected or each.whole)]
        for track in measure_pixels(rigid, self._view, detail, depth_m, self._frame_s, self._settings):
            track.unseen_s = 0.0  # too near to be recognised, it lives as long as it looks the same

    def _doubles(self, sightings: list[Sighting]) -> set[Track]:
        """Tracks that have lost their box to another vehicle's track at the same place."""
        edges = np.reshape([each.edges for each in sightings], (-1, 4))
        inside = shared_areas(edges, edges) > self._settings.double_inside * areas(edges)[:, None]
        return {
            lost.track
            for lost, seen in ((sightings[first], sightings[second]) for first, second in np.argwhere(inside))
            if seen.detected and not (lost.detected or lost.whole) and lost.track.kind == seen.track.kind == VEHICLE
            if abs(np.log(lost.track.mean[Z] / seen.network_m)) < self._settings.double_range
        }

    def _lives(self, track: Track) -> bool:
        """The better it was seen, the longer it may go unseen."""
        settings = self._settings
        patience_s = settings.max_unseen_s * np.clip(track.evidence / settings.max_evidence, 0.25, 1)
        in_range = NEAREST_M / 2 < track.mean[Z] < 1.5 * settings.farthest_m
        return (
            in_range
            and track.unseen_s < patience_s
            and track.evidence > (-settings.doubted_evidence if track.confirmed else 0)
        )

    def _is_too_near(self, track: Track, edges: np.ndarray) -> bool:
        """In the lane, with its foot below the picture. A vehicle that seems to rush in from there is a jumping box."""
        ahead = edges[LEFT] < self._view.cx < edges[RIGHT]
        near = track.mean[Z] < self._settings.network_nearest_m and edges[BOTTOM] >= self._view.height
        settled = track.kind == VEHICLE and track.age_s > self._settings.settled_s and track.mean[VZ] > -1
        return bool((settled or track.kind == UNKNOWN) and ahead and near)

    def _start(self, edges: np.ndarray, kind: int, score: float) -> Sighting:
        evidence = score - self._settings.neutral_score
        track = Track(next(_ids), int(kind), np.zeros(0), np.zeros(0), evidence=evidence, riding=float(kind == CYCLIST))
        self.tracks.append(track)
        return Sighting(track, edges, score)

    def _predicted_edges(self) -> np.ndarray:
        view, mean = self._view, np.reshape([track.mean for track in self.tracks], (-1, kalman.STATES))
        left, right = kalman.bearings(
            mean, np.array([self._settings.of(track.kind).footprint_m2 for track in self.tracks])
        )
        foot_m = np.array([track.foot_m for track in self.tracks])
        top, bottom = np.array([foot_m - np.exp(mean[:, LOG_HEIGHT]), foot_m]) / np.maximum(mean[:, Z], NEAREST_M)
        edges = np.column_stack([left, top, right, bottom]) * ((view.fx, view.fy) * 2) + (view.cx, view.cy) * 2 + 0.5
        return edges.clip(0, self._size)

    def _matches(self, predicted: np.ndarray, boxes: Boxes) -> dict[int, int]:
        """The box of each track that has one."""
        settings = self._settings

        def widened(edges: np.ndarray) -> np.ndarray:
            return edges + (settings.widening * (edges[:, 3:] - edges[:, 1:2]) + 1) * (-1, -0.3, 1, 0.3)

        kinds = np.array([track.kind for track in self.tracks], int)[:, None]
        fit = overlaps(widened(predicted), widened(boxes.edges)) * (
            np.isin(kinds, (VEHICLE, UNKNOWN)) == (boxes.kinds == VEHICLE)
        )
        fit *= (fit > settings.min_overlap) & (kinds != UNKNOWN)
        seniority = np.array([1 + 0.3 * (track.confirmed and track.unseen_s < 0.25) for track in self.tracks])[:, None]
        pairs = zip(*linear_sum_assignment(fit * seniority * (0.7 + boxes.scores), maximize=True), strict=True)
        return {int(track): int(box) for track, box in pairs if fit[track, box]}

    def _add_blocker(self, sightings: list[Sighting], depth_m: np.ndarray, road: Road) -> None:
        """Follows a wall, or anything else upright that fills the lane."""
        settings, view = self._settings, self._view
        held = next((each for each in sightings if each.track.kind == UNKNOWN), None)
        row, column = np.clip([view.cy // 2, view.cx // 2], 1, np.subtract(depth_m.shape, 2)).astype(int)
        if (held and held.whole) or (range_m := float(depth_m[row, column])) > settings.blocker_m:
            return
        half = settings.blocker_half_width_m * view.focal / range_m
        edges = (np.array([-half, -half, half, half]) + (view.cx, view.cy) * 2).clip(0, self._size)
        left, top, right, bottom = (edges / 2).astype(int)
        alike = np.abs(depth_m[top:bottom, left:right] / range_m - 1) < 0.15
        others = np.reshape([each.edges for each in sightings if each is not held], (-1, 4))
        if (
            not alike.size
            or alike.mean() < settings.blocker_share
            or (shared_areas(edges[None], others) > 0.5 * areas(edges)).any()
        ):
            return
        if road.plane is not None:
            edges[BOTTOM] = min(view.cy + view.fy * (road.plane[0] / range_m + road.plane[2]), view.height)
        if held is None:
            sightings.append(held := self._start(edges, UNKNOWN, 1.0))
        held.edges, held.score, held.track.confirmed, held.track.unseen_s = edges, 1.0, True, 0.0
        held.track.evidence = settings.max_evidence
