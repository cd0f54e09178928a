"""A recording of ROS 1 or ROS 2 as a drive."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fdp_core.drives.base import Drive, Frame
from fdp_core.drives.image_files import require_size
from fdp_core.drives.options import DriveOptions
from fdp_core.drives.recording import Recording
from fdp_core.drives.stored import FOREIGN, absolute
from fdp_core.errors import InputError
from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import transform
from fdp_core.messages.clouds import decode_cloud
from fdp_core.messages.images import camera_from_info, decode_image, is_rectified_topic, stamp_seconds
from fdp_core.messages.odometry import MOTION_TYPES, ODOMETRY, POSES, TWISTS, EgoSensors
from fdp_core.messages.pictures import BitDepth
from fdp_core.messages.transforms import frame_name

_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_INFO = "sensor_msgs/msg/CameraInfo"
_CLOUD = "sensor_msgs/msg/PointCloud2"
# Topics that say what the vehicle should do, or what it is forecast to do, and not what it does.
_COMMAND = re.compile(
    r"cmd|command|setpoint|goal|target|desired|teleop|initialpose|/in_\d+ms/"
    r"|(?<![a-z])(ref|reference|joy|key|plan|planned|planning|nav_vel|smoothed)(?![a-z])",
    re.IGNORECASE,
)
_TF_SAMPLE = 1000  # messages in which odometry would have shown up

_log = logging.getLogger(__name__)


class BagDrive(Drive):
    """Each frame gets the calibration and odometry that had been recorded by its time, as a live node would."""

    def __init__(self, path: Path, options: DriveOptions) -> None:
        self.name = path.resolve().stem
        self._path, self._options = path, options
        recording = Recording(path)
        self._types, self._read = recording.types, recording.read
        if (image_topic := self._choose(_IMAGES, options.image_topic, "--image-topic")) is None:
            raise InputError(f"{path} holds no Image or CompressedImage messages{self._foreign_encodings()}")
        self._image_topic, self._count = image_topic, recording.counts[image_topic]
        self._tf_topics = [topic for topic in ("/tf", "/tf_static") if FOREIGN not in self._types.get(topic, FOREIGN)]
        self._motion_topic, self._passed_over = self._choose_motion()
        self._rectified = is_rectified_topic(image_topic) if options.rectified is None else options.rectified
        _log.info("%s: taking %s as %s", self.name, image_topic, "rectified" if self._rectified else "raw")
        self._info_topic = None
        if options.calibration_file:
            self.camera = Camera.from_yaml(options.calibration_file, self._rectified)
        elif options.fov:
            height, width = decode_image(self._first(image_topic)).shape[:2]
            self.camera = options.stated_camera(path, width, height)
        else:
            self._info_topic = self._find_info_topic()
            self.camera = self._first_camera(self._info_topic)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Frame]:
        sensors, camera = EgoSensors(self._options.camera_mount, self._options.odom_frame), self.camera
        if "/tf_static" in self._tf_topics:  # latched, so a live node has it before any image
            with suppress(InputError):  # it is reported in its turn
                sensors.add_transforms(self._first("/tf_static"), static=True)
        said: set[str] = set()
        skipped: Counter[str] = Counter()
        index, bit_depth = -1, BitDepth()
        for topic, message in self._images_last():
            try:
                if topic == self._image_topic:
                    index += 1
                    stamp = stamp_seconds(message.header)
                    rgb = require_size("the image", decode_image(message, bit_depth), camera)
                    ego = sensors.state(stamp, message.header.frame_id, camera)
                    warnings = ego.warnings + (self._passed_over if ego.pose is None and ego.speed is None else ())
                    for warning in sorted(set(warnings) - said):
                        _log.warning("%s: %s", self.name, warning)
                    said.update(warnings)
                    yield Frame(index, f"{index:06d}", stamp, rgb, camera, ego.pose, ego.speed, ego.mount, warnings)
                elif topic == self._info_topic:
                    camera = camera_from_info(message, self._rectified)
                elif topic == self._motion_topic:
                    sensors.add_odometry(message)
                else:
                    sensors.add_transforms(message, static=topic == "/tf_static")
            except InputError as error:
                if not skipped[topic]:
                    _log.warning("%s: skipping a message on %s: %s", self.name, topic, error)
                skipped[topic] += 1
                if topic == self._image_topic and skipped[topic] == self._count:
                    raise InputError(f"{self._path} has no usable image: {error}") from None
        for topic, count in skipped.items():
            _log.warning("%s: skipped %d messages on %s", self.name, count, topic)

    def sweeps(self) -> Iterator[tuple[float, np.ndarray]] | None:
        """Each lidar sweep's stamp, and its (N, 3) points in the rectified optical frame. None with no lidar."""
        topic = self._choose((_CLOUD,), self._options.lidar_topic, "--lidar-topic")
        if topic is None:
            return None
        sensors = EgoSensors(self._options.camera_mount)
        for _, _, message in self._read("/tf_static") if "/tf_static" in self._tf_topics else ():
            sensors.add_transforms(message, static=True)
        if self._motion_topic and self._types[self._motion_topic] == ODOMETRY:  # names the frame of camera_mount
            sensors.add_odometry(self._first(self._motion_topic))
        lidar, camera = (self._first(each).header.frame_id for each in (topic, self._image_topic))
        if (camera_from_lidar := sensors.camera_from(lidar, camera, self.camera)) is None:
            raise InputError(f"/tf_static in {self._path} does not link the lidar {lidar!r} to the camera {camera!r}")
        return self._moved_clouds(topic, camera_from_lidar)

    def _moved_clouds(self, topic: str, pose: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
        for _, _, message in self._read(topic):
            try:
                yield stamp_seconds(message.header), transform(pose, decode_cloud(message))
            except InputError as error:
                _log.warning("%s: skipping a message on %s: %s", self.name, topic, error)

    def _images_last(self) -> Iterator[tuple[str, Any]]:
        """Messages in recorded order, but with each image after the others of the same instant."""
        held: list[tuple[str, Any]] = []
        held_ns = 0
        for topic, recorded_ns, message in self._read(
            self._image_topic, self._info_topic, self._motion_topic, *self._tf_topics
        ):
            if recorded_ns > held_ns or topic == self._image_topic:
                yield from held
                held = []
            if topic == self._image_topic:
                held, held_ns = [(topic, message)], recorded_ns
            else:
                yield topic, message
        yield from held

    def _first(self, topic: str) -> Any:
        with closing(self._read(topic)) as messages:  # type: ignore[type-var]
            for _, _, message in messages:
                return message
        raise InputError(f"{self._path} lists {topic} but holds no message on it")

    def _first_camera(self, topic: str) -> Camera:
        """Many drivers publish a blank CameraInfo until they have loaded their calibration."""
        cause = "no message can be read"
        with closing(self._read(topic)) as messages:  # type: ignore[type-var]
            for _, _, message in messages:
                try:
                    return camera_from_info(message, self._rectified)
                except InputError as error:
                    cause = str(error)
        raise InputError(f"{self._path} has no usable CameraInfo on {topic}: {cause}")

    def _foreign_encodings(self) -> str:
        encodings = sorted({kind.partition(FOREIGN)[2] for kind in self._types.values() if FOREIGN in kind})
        remedy = "convert the camera's topics to sensor_msgs in CDR, or export a video and give --fov"
        return f" of ROS's, and {' and '.join(encodings)} messages are not read: {remedy}" if encodings else ""

    def _choose_motion(self) -> tuple[str | None, tuple[str, ...]]:
        """The topic of the vehicle's motion, and a warning for what is passed over if there is none."""
        if self._options.odom_topic:
            return self._choose(MOTION_TYPES, self._options.odom_topic, "--odom-topic"), ()
        topics = sorted(topic for topic, kind in self._types.items() if kind in (ODOMETRY, *TWISTS, *POSES))
        measured = [topic for topic in topics if not _COMMAND.search(topic)]
        for kind in (ODOMETRY, *TWISTS):
            if found := [topic for topic in measured if self._types[topic] == kind]:
                return self._only(found, "--odom-topic"), ()
        # A pose does not say what it is the pose of, so it is the last resort.
        if len(measured) == 1 and not self._tf_has_odometry():
            return measured[0], ()
        why = "may not be the vehicle's own pose" if measured else "a command is not a measurement"
        warning = f"not using {', '.join(measured or topics)} ({why}): --odom-topic chooses a topic"
        return None, (warning,) if topics else ()

    def _tf_has_odometry(self) -> bool:
        with closing(self._read(*self._tf_topics)) as messages:  # type: ignore[type-var]
            links = (link for _, _, message in islice(messages, _TF_SAMPLE) for link in message.transforms)
            return any(frame_name(link.header.frame_id) == frame_name(self._options.odom_frame) for link in links)

    def _choose(self, types: tuple[str, ...], wanted: str | None, option: str) -> str | None:
        candidates = sorted(topic for topic, kind in self._types.items() if kind in types)
        if wanted:
            if (topic := absolute(wanted)) not in candidates:
                found = f"has {topic} as {self._types[topic]}, which is not read" if topic in self._types else ""
                found = found or f"has no such topic {wanted}"
                raise InputError(f"{self._path} {found} for {option}; it has: {', '.join(candidates) or 'none'}")
            return topic
        candidates = [
            topic for topic in candidates if topic.removesuffix("/compressed") not in set(candidates) - {topic}
        ]
        return self._only(candidates, option)

    def _only(self, candidates: list[str], option: str) -> str | None:
        if len(candidates) > 1:
            raise InputError(f"{self._path} has several topics for {option}; choose one of: {', '.join(candidates)}")
        return next(iter(candidates), None)

    def _find_info_topic(self) -> str:
        """The CameraInfo beside the image, or else the only one."""
        infos = sorted(topic for topic, kind in self._types.items() if kind == _INFO)
        beside = self._image_topic.removesuffix("/compressed").rpartition("/")[0] + "/camera_info"
        if beside in infos:
            return beside
        cameras = {topic.removesuffix("/compressed") for topic, kind in self._types.items() if kind in _IMAGES}
        if len(infos) == 1 and len(cameras) == 1:
            return infos[0]
        raise InputError(f"{self._path} has no CameraInfo for {self._image_topic}: give --calibration-file, or --fov")
