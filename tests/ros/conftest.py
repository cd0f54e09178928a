import itertools
import subprocess
import sys
import time
from collections import defaultdict

import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from fdp_ros.node import FutureDepthNode

_NUMBERS = itertools.count()


@pytest.fixture(scope="session", autouse=True)
def ros():
    rclpy.init(args=[])
    yield
    rclpy.shutdown()


class Bench:
    """A node of the test's own, in a fresh namespace, that starts ours and listens to it over DDS."""

    def __init__(self):
        self.namespace = f"/test{next(_NUMBERS)}"
        self.node = Node("bench", namespace=self.namespace)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.heard = defaultdict(list)
        self.processes = []
        self.listen(DiagnosticArray, "/diagnostics")

    def arguments(self, parameters):
        return ["--ros-args", "-r", f"__ns:={self.namespace}", *(part for each in parameters for part in ("-p", each))]

    def spawn(self, module, *parameters):
        self.processes.append(subprocess.Popen([sys.executable, "-m", module, *self.arguments(parameters)]))
        return self.processes[-1]

    def host(self, *parameters):
        """The node in this process, which saves importing torch again."""
        node = FutureDepthNode(cli_args=self.arguments(parameters))
        if node.settings.autostart:
            node.start()
        self.executor.add_node(node)
        return node

    def listen(self, kind, topic, qos=50):
        self.node.create_subscription(kind, topic, self.heard[topic].append, qos)
        return self.heard[topic]

    def until(self, condition, each_time=lambda: None, timeout_s=90):
        deadline, due = time.monotonic() + timeout_s, 0
        while not condition():
            assert time.monotonic() < deadline, f"timed out; the node says: {self.status()}"
            if time.monotonic() > due:
                each_time()
                due = time.monotonic() + 0.1
            self.executor.spin_once(0.02)

    def status(self):
        reports = [report for array in self.heard["/diagnostics"] for report in array.status]
        ours = [report for report in reports if report.name.startswith(self.namespace[1:] + "/")]
        return (
            {"message": ours[-1].message} | {entry.key: entry.value for entry in ours[-1].values}
            if ours
            else {"message": ""}
        )

    def call(self, kind, name, **fields):
        client = self.node.create_client(kind, f"future_depth/{name}")
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        return future.result()


@pytest.fixture
def bench():
    bench = Bench()
    yield bench
    for process in bench.processes:
        process.kill()
        process.wait()
    for node in bench.executor.get_nodes():
        bench.executor.remove_node(node)
        node.destroy_node()
