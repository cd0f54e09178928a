"""The thread that forecasts, so that the executor stays free to take in odometry and newer frames."""

import threading
import time

from rclpy.clock import Clock
from std_msgs.msg import Header

from fdp_core.errors import InputError, StaleFrameError, first_line
from fdp_core.forecaster import Forecaster
from fdp_core.forecasting.forecast import Forecast
from fdp_core.messages.images import decode_for, stamp_seconds
from fdp_core.messages.pictures import BitDepth
from fdp_core.program import leave_cores_free
from fdp_ros.inputs import Inputs, Observation
from fdp_ros.outputs import Outputs
from fdp_ros.status import Status
from fdp_ros.warm_up import warm_up


class Worker:
    """Runs from now until the inputs are closed. Others hold `lock` while they touch the forecaster."""

    def __init__(
        self,
        forecaster: Forecaster,
        lock: threading.Lock,
        inputs: Inputs,
        outputs: Outputs,
        status: Status,
        clock: Clock,
    ) -> None:
        self._forecaster, self._lock, self._clock = forecaster, lock, clock
        self._inputs, self._outputs, self._status = inputs, outputs, status
        self.motion_source = "none"
        self._bit_depth, self._has_camera = BitDepth(), False
        # Not a subclass: threadpoolctl keeps hold of the last thread that called it, and would keep the model with it.
        self._thread = threading.Thread(target=self._run, name="fdp-forecast", daemon=True)
        self._thread.start()

    def join(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        if "motion" in self._forecaster.outputs:  # the paper's networks need every core that they can get
            leave_cores_free()
        while (observation := self._inputs.wait()) is not None:
            try:
                self._forecast(observation)
            except StaleFrameError as error:
                self._status.count("late")
                unstamped = stamp_seconds(observation.message.header) == 0
                self._status.fault(
                    "stamp", "image stamps are zero: the driver must set them" if unstamped else f"dropped: {error}"
                )
            except Exception as error:  # the node outlives any message
                self._status.count("refused")
                cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {first_line(error)}"
                self._status.fault("frame", f"refused a frame: {cause}")

    def _forecast(self, observation: Observation) -> None:
        started = time.monotonic()
        header, forecaster = observation.message.header, self._forecaster
        stamp = stamp_seconds(header)
        rgb, camera = decode_for(observation.message, observation.camera, forecaster.view.width, self._bit_depth)
        wanted = self._outputs.images_wanted()
        with self._lock:
            stand_in = forecaster.view
            forecaster.follow(camera, observation.mount)
            if not self._has_camera and forecaster.view != stand_in and forecaster.device.type == "cuda":
                warm_up(forecaster)  # or each new listener would have a CUDA graph recorded in the middle of the drive
            self._has_camera = True
            forecast = forecaster.step(rgb, stamp, observation.pose, speed=observation.speed, images_for=wanted)
        observed = Header(stamp=header.stamp, frame_id=header.frame_id or "camera")
        self._outputs.publish(forecast, observed, rgb, observation.frame_from_optical)
        self._report(forecast, observation)
        age_s = self._clock.now().nanoseconds * 1e-9 - stamp
        self._status.published(time.monotonic() - started, age_s)
        if expired := [horizon for horizon in forecaster.horizons if 0 < horizon < age_s]:
            hint = ": is use_sim_time set as it should be?" if age_s > 60 else ""
            self._status.fault(
                "age", f"a forecast for {max(expired):g} s ahead was {age_s:.2f} s old when published{hint}"
            )

    def _report(self, forecast: Forecast, observation: Observation) -> None:
        fault, forecaster = self._status.fault, self._forecaster
        self.motion_source = forecast.motion_source
        if forecast.fault:
            fault("picture", f"{forecast.fault}, so depth is unknown and no clouds are published")
        if forecast.health.clock_jump_s:
            fault("clock", f"the stamps jumped by {forecast.health.clock_jump_s:+.1f} s, so motion is measured anew")
        if failure := forecaster.adapter.failure:
            fault("adaptation", f"adaptation failed, so the model's own weights are in use: {failure}")
        if observation.warnings:
            fault("odometry input", "; ".join(observation.warnings))
        for warning in forecast.warnings:
            if warning not in observation.warnings:
                fault(warning, warning)
