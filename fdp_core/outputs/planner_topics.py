"""The topics that answer for the whole vehicle, in its own frame: grids, scans, objects, and the plan's clearance."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fdp_core.forecasting.clearance import Clearance, check_plans
from fdp_core.forecasting.forecast import Forecast
from fdp_core.forecasting.grids import Grid, Scan, laser_scan, occupancy_grid
from fdp_core.forecasting.plans import Plan
from fdp_core.forecasting.surroundings import Surroundings
from fdp_core.geometry.poses import compose
from fdp_core.messages.building import MessageBuilder
from fdp_core.outputs.from_above import from_above, nothing_known
from fdp_core.outputs.markers import box_of, markers
from fdp_core.outputs.topics import FREE_PATH, FROM_ABOVE, MARKERS, TIME_TO_CONTACT, topic_name
from fdp_core.perception.scene import TrackedObject

_LEAST_SEEN_M = 1.0


@dataclass(frozen=True)
class Answers:
    """One moment's, each worked out when it is first wanted."""

    look_around: Callable[[], Surroundings]
    lead: Forecast  # whose motion counts
    given_plan: Plan | None = None

    @classmethod
    def of(cls, forecast: Forecast) -> "Answers | None":
        """None if the forecast has none to give."""
        return None if forecast.fault or forecast.scene is None else cls(lambda: forecast.surroundings, forecast)

    @cached_property
    def surroundings(self) -> Surroundings:
        return self.look_around()

    @cached_property
    def plan(self) -> Plan | None:
        """None while the motion is unknown: standing still would read as no contact."""
        scene = self.lead.scene
        return self.given_plan or (self.lead.plan if scene and scene.ego.known else None)

    @cached_property
    def clearance(self) -> Clearance | None:
        return check_plans(self.surroundings, [self.plan], self.surroundings.objects)[0] if self.plan else None

    @property
    def drives_blind(self) -> bool:
        """The path leads at once where no working camera looks, so that no contact says nothing."""
        if self.plan is None or self.clearance is None or math.isfinite(self.clearance.contact_s):
            return False
        return bool(self.clearance.seen_m < min(_LEAST_SEEN_M, self.plan.samples[-1, 1] / 2))

    @cached_property
    def picture(self) -> np.ndarray:
        return from_above(self.surroundings, self.plan, self.clearance)


def picture_from_above(answers: Answers | None) -> np.ndarray:
    return nothing_known() if answers is None else answers.picture


def planner_messages(
    build: MessageBuilder,
    answers: Answers | None,
    horizons: tuple[float, ...],
    header: Any,
    wanted: Callable[[str], bool],
) -> Iterator[tuple[str, Any]]:
    """Each wanted topic and its message, the most urgent first. With no answers, only rviz is told."""
    if answers is not None:
        if wanted(TIME_TO_CONTACT) and (clearance := answers.clearance) and not answers.drives_blind:
            yield TIME_TO_CONTACT, build.make("std_msgs/Float32", data=clearance.contact_s)
        if wanted(FREE_PATH) and (clearance := answers.clearance) and answers.plan:
            time_s, driven_m = answers.plan.samples[:, :2].T
            seen_s = time_s[driven_m <= clearance.seen_m][-1] if clearance.seen_m < clearance.contact_m else math.inf
            yield FREE_PATH, _path(build, header, answers.plan.until(min(clearance.contact_s, seen_s)))
        for horizon in horizons:
            if wanted(topic := topic_name(horizon, "scan")):
                yield topic, _scan(build, header, laser_scan(answers.surroundings, horizon))
            if wanted(topic := topic_name(horizon, "grid")):
                yield topic, _grid(build, header, occupancy_grid(answers.surroundings, horizon))
            if wanted(topic := topic_name(horizon, "objects")):
                found = [_detection(build, header, each.after(horizon)) for each in answers.surroundings.objects]
                yield topic, build.make("vision_msgs/Detection3DArray", header=header, detections=found)
    if wanted(MARKERS):
        yield MARKERS, markers(build, header, *((answers.surroundings, answers.clearance) if answers else (None, None)))
    if wanted(FROM_ABOVE):
        yield FROM_ABOVE, build.image(header, picture_from_above(answers))


def _path(build: MessageBuilder, header: Any, plan: Plan) -> Any:
    """Each pose has the time at which it is reached."""
    start_ns, poses = header.stamp.sec * 10**9 + header.stamp.nanosec, []
    for time_s, _, x, y, yaw in plan.samples.tolist():
        sec, nanosec = divmod(start_ns + round(time_s * 1e6) * 1000, 10**9)
        own = build.header(build.make("builtin_interfaces/Time", sec=sec, nanosec=nanosec), header.frame_id)
        turn = build.make("geometry_msgs/Quaternion", x=0.0, y=0.0, z=math.sin(yaw / 2), w=math.cos(yaw / 2))
        pose = build.make("geometry_msgs/Pose", position=build.point(x, y), orientation=turn)
        poses.append(build.make("geometry_msgs/PoseStamped", header=own, pose=pose))
    return build.make("nav_msgs/Path", header=header, poses=poses)


def _scan(build: MessageBuilder, header: Any, scan: Scan) -> Any:
    first, second, *_, last = scan.angles_rad.tolist()
    return build.make(
        "sensor_msgs/LaserScan",
        header=header,
        angle_min=first,
        angle_max=last,
        angle_increment=second - first,
        time_increment=0.0,
        scan_time=0.0,
        range_min=0.0,
        range_max=scan.max_range_m,
        ranges=scan.ranges_m,
        intensities=scan.ranges_m[:0],
    )


def _grid(build: MessageBuilder, header: Any, grid: Grid) -> Any:
    height, width = grid.cells.shape
    info = build.make(
        "nav_msgs/MapMetaData",
        map_load_time=header.stamp,
        resolution=grid.resolution_m,
        width=width,
        height=height,
        origin=build.pose(compose(np.eye(3), (*grid.origin_m, 0))),
    )
    return build.make("nav_msgs/OccupancyGrid", header=header, info=info, data=grid.cells.ravel())


def _detection(build: MessageBuilder, header: Any, found: TrackedObject) -> Any:
    pose, size = box_of(build, found)
    # Its heading is not measured: the box lies along its camera's axis.
    covariance = np.diag([*found.position_sigma_m**2, 0, 0, np.pi**2]).ravel()
    result = build.make(
        "vision_msgs/ObjectHypothesisWithPose",
        hypothesis=build.make("vision_msgs/ObjectHypothesis", class_id=found.kind, score=found.score),
        pose=build.make("geometry_msgs/PoseWithCovariance", pose=pose, covariance=covariance),
    )
    box = build.make("vision_msgs/BoundingBox3D", center=pose, size=size)
    return build.make("vision_msgs/Detection3D", header=header, results=[result], bbox=box, id=str(found.id))
