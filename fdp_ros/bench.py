"""Times a node of our own over DDS: from an image being published to its last output being received."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import product

import cv2
import numpy as np
import tyro
from sensor_msgs.msg import CompressedImage, Image, PointCloud2
from std_msgs.msg import Header

from fdp_core.evaluation.benchmark.memory import resident_mb
from fdp_core.evaluation.benchmark.timing import street_frames
from fdp_core.messages.images import stamp_seconds
from fdp_core.outputs.topics import CAMERA_FRAME, of_camera, topic_name
from fdp_core.program import leave_cores_free, program
from fdp_ros.camera_feed import input_topic
from fdp_ros.child import ChildNode
from fdp_ros.local_dds import keep_dds_local
from fdp_ros.messages import BUILD, byte_array
from fdp_ros.replay import Player

_WARM_UP, _DISTINCT_FRAMES = 10, 40


def time_node(
    size: tuple[int, int],
    rate_hz: float,
    frames: int,
    device: str = "auto",
    horizons: Sequence[float] = (0.1, 0.3, 1.0),
    topics: Sequence[str] = ("depth",),
    compressed: bool = False,
    cameras: int = 1,
) -> dict[str, float]:
    """Several cameras all show the same pictures."""
    names = [f"camera{number}" for number in range(cameras)] if cameras > 1 else [""]
    scenes = street_frames(*size, _DISTINCT_FRAMES, rate_hz)
    messages = [_message(frame.rgb, compressed) for frame in scenes]
    leave_cores_free()
    sent: dict[int, float] = {}
    received: Counter[tuple[str, int]] = Counter()
    ages_ms: dict[tuple[str, int], float] = {}
    memory_mb = []

    def on_output(name: str, message: Image | PointCloud2) -> None:
        received[name, index := round(stamp_seconds(message.header) * rate_hz) - 1] += 1
        if received[name, index] == len(horizons) * len(topics) and index >= _WARM_UP:
            ages_ms[name, index] = 1e3 * (time.perf_counter() - sent[index])

    parameters = [f"device:={device}", f"horizons:={[float(horizon) for horizon in horizons]}"]
    if cameras > 1:
        parameters += [f"cameras:={names}", *(f"{name}.camera_mount:=[0.0,0.0,0.0,0.0,0.0,0.0]" for name in names)]
    with ChildNode(*parameters, remapped={f"{name}/camera_info": "camera_info" for name in names if name}) as child:
        player, publishers = Player(child.node), []
        for name in names:
            image_topic = input_topic(name, "image/compressed" if compressed else "image")
            publishers.append(child.node.create_publisher(type(messages[0]), image_topic, 5))
            for horizon, topic in product(horizons, topics):
                kind = PointCloud2 if topic in ("points", "obstacles") else Image
                output = of_camera(topic_name(horizon, topic), name).replace("~", "future_depth")
                child.node.create_subscription(kind, output, partial(on_output, name), 20)
        child.wait_until_up(lambda: all(each.get_subscription_count() for each in publishers))
        start = time.perf_counter()
        for index in range(_WARM_UP + frames):
            # Forwards and backwards through a short street, so that memory holds no long recording.
            scene = abs((index + len(scenes) - 1) % (2 * len(scenes) - 2) - len(scenes) + 1)
            stamp_s = (index + 1) / rate_hz
            player.publish_context(scenes[scene], stamp_s)
            messages[scene].header = Header(stamp=BUILD.time(stamp_s), frame_id=CAMERA_FRAME)
            sent[index] = time.perf_counter()
            for publisher in publishers:
                publisher.publish(messages[scene])
            child.spin_until(lambda: False, start + stamp_s - time.perf_counter())
            if index in (_WARM_UP + frames // 2, _WARM_UP + frames - 1):
                memory_mb.append(resident_mb(child.pid))
        child.spin_until(lambda: (names[-1], _WARM_UP + frames - 1) in ages_ms, 1.0)
    ages = np.array(list(ages_ms.values()) or [np.nan])
    third = max(1, len(ages) // 3)
    return {
        "answered": len(ages_ms) / frames / cameras,
        "median_ms": float(np.median(ages)),
        "p99_ms": float(np.percentile(ages, 99)),
        "early_ms": float(np.median(ages[:third])),
        "late_ms": float(np.median(ages[-third:])),
        "early_mb": memory_mb[0],
        "late_mb": memory_mb[-1],
    }


def _message(rgb: np.ndarray, compressed: bool) -> Image | CompressedImage:
    if compressed:
        return CompressedImage(format="jpeg", data=byte_array(cv2.imencode(".jpg", rgb[..., ::-1])[1]))
    return BUILD.image(Header(), rgb)


def main(device: str = "auto", frames: int = 100) -> None:
    """Prints the figures for `fdp bench`, as JSON."""
    keep_dds_local()
    small, large = partial(time_node, (1242, 375), 10, frames, device), time_node((1920, 1080), 30, 6 * frames, device)
    print(json.dumps([small(), large, small(cameras=4)]))


if __name__ == "__main__":
    with program("bench"):
        tyro.cli(main)
