"""The thread that forecasts, so that the executor stays free to take in odometry and newer frames."""

import threading
import time
from functools import partial

from rclpy.clock import Clock

from fdp_core.errors import InputError, StaleFrameError, first_line
from fdp_core.forecasting.forecast import Forecast
from fdp_core.forecasting.plans import Plan
from fdp_core.geometry.poses import invert
from fdp_core.messages.images import decode_for, stamp_seconds
from fdp_core.messages.pictures import BitDepth
from fdp_core.outputs.planner_topics import Answers
from fdp_core.program import leave_cores_free
from fdp_core.rig import Rig
from fdp_ros.inputs import Inputs, Observation
from fdp_ros.outputs import Outputs
from fdp_ros.plan_feed import DROPPED
from fdp_ros.status import Status
from fdp_ros.warm_up import warm_up


class Worker:
    """Runs from now until the inputs are closed. Others hold `lock` while they touch the rig."""

    def __init__(
        self,
        rig: Rig,
        lock: threading.Lock,
        inputs: Inputs,
        outputs: Outputs,
        status: Status,
        clock: Clock,
    ) -> None:
        self._rig, self._lock, self._clock = rig, lock, clock
        self._inputs, self._outputs, self._status = inputs, outputs, status
        self.motion_source, self.plan_source = "none", "expected"
        self._bit_depths: dict[str, BitDepth] = {}  # of each camera that has sent a frame
        # Not a subclass: threadpoolctl keeps hold of the last thread that called it, and would keep the model with it.
        self._thread = threading.Thread(target=self._run, name="fdp-forecast", daemon=True)
        self._thread.start()

    def join(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        if "motion" in self._rig.outputs:  # the paper's networks need every core that they can get
            leave_cores_free()
        while (observation := self._inputs.wait()) is not None:
            try:
                self._forecast(observation)
            except StaleFrameError as error:
                self._status.count("late")
                unstamped = stamp_seconds(observation.message.header) == 0
                cause = "image stamps are zero: the driver must set them" if unstamped else f"dropped: {error}"
                self._fault(observation, "stamp", cause)
            except Exception as error:  # the node outlives any message
                self._status.count("refused")
                cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {first_line(error)}"
                self._fault(observation, "frame", f"refused a frame: {cause}")

    def _forecast(self, observation: Observation) -> None:
        started, rig, name, ego = time.monotonic(), self._rig, observation.name, observation.ego
        forecaster, stamp = rig.forecasters[name], stamp_seconds(observation.message.header)
        is_new = name not in self._bit_depths
        bit_depth = self._bit_depths.setdefault(name, BitDepth())
        rgb, camera = decode_for(observation.message, observation.camera, forecaster.view.width, bit_depth)
        wanted = self._outputs.images_wanted(name)
        with self._lock:
            stand_in = forecaster.view
            forecaster.follow(camera, ego.mount)
            if is_new and forecaster.view != stand_in and rig.device.type == "cuda":
                warm_up(forecaster)  # or each new listener would have a CUDA graph recorded in the middle of the drive
            pose = None if ego.pose is None else ego.pose @ invert(rig.mount(name))
            # A scene's images can wait until the plan is known, and until the planner has its answers.
            forecast = rig.step(name, rgb, stamp, pose, speed=ego.speed, images_for=() if self._has_scenes else wanted)
            answers = plan = None
            if self._has_scenes and name not in rig.faults:
                plan = self._plan(observation, forecast)
                answers = Answers(lambda: rig.surroundings_at(stamp), rig.lead, plan)
            if self._has_scenes and (answers or len(rig.faults) == len(rig.forecasters)):
                self._outputs.publish_answers(observation, answers)
            if self._has_scenes and (wanted or plan):
                forecast = forecast.along(plan or forecast.given_plan, wanted)
            self._outputs.publish_camera(observation, rgb, forecast, answers)
            self._report(forecast, observation, answers)
        age_s = self._clock.now().nanoseconds * 1e-9 - stamp
        self._status.published(time.monotonic() - started, age_s)
        if expired := [horizon for horizon in forecaster.horizons if 0 < horizon < age_s]:
            hint = ": is use_sim_time set as it should be?" if age_s > 60 else ""
            self._status.fault(
                "age", f"a forecast for {max(expired):g} s ahead was {age_s:.2f} s old when published{hint}"
            )

    @property
    def _has_scenes(self) -> bool:
        return "clouds" in self._rig.outputs

    def _plan(self, observation: Observation, forecast: Forecast) -> Plan | None:
        try:
            return observation.path.plan(forecast, self._rig.lead) if observation.path else None
        except InputError as error:
            self._status.fault("plan", f"{DROPPED}: {error}")
            return None

    def _fault(self, observation: Observation, subject: str, cause: str) -> None:
        name = observation.name
        self._status.fault(f"{name} {subject}", f"{name}: {cause}" if name else cause)

    def _report(self, forecast: Forecast, observation: Observation, answers: Answers | None) -> None:
        fault, warnings = partial(self._fault, observation), observation.ego.warnings
        self.motion_source = (answers.lead if answers else forecast).motion_source
        self.plan_source = "given" if answers and answers.given_plan else "expected"
        if forecast.fault:
            fault("picture", f"{forecast.fault}, so depth is unknown and no clouds are published")
        if forecast.health.clock_jump_s:
            fault("clock", f"the stamps jumped by {forecast.health.clock_jump_s:+.1f} s, so motion is measured anew")
        if failure := self._rig.forecasters[observation.name].adapter.failure:
            fault("adaptation", f"adaptation failed, so the model's own weights are in use: {failure}")
        if warnings:
            fault("odometry input", "; ".join(warnings))
        for warning in forecast.warnings:
            if warning not in warnings:
                fault(warning, warning)
        for name, cause in self._rig.faults.items():
            if name:
                self._status.fault(f"{name} sector", f"the sector of {name} is unknown: {cause}")
