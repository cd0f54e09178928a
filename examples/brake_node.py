"""The same brake as a ROS node beside future_depth: it passes `cmd_vel_in` on to `cmd_vel`, or else a stop."""

import math

import rclpy
from brake import must_brake
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Float32

SILENCE_S, STANDING_MPS = 0.5, 0.1


class Brake(Node):
    def __init__(self, **options):
        super().__init__("brake", **options)
        self.speed_mps, self.heard_s, self.braking = 0.0, -math.inf, False
        self.output = self.create_publisher(Twist, "cmd_vel", 1)
        self.create_subscription(Odometry, "odom", self.on_odometry, qos_profile_sensor_data)
        self.create_subscription(Float32, "future_depth/time_to_contact", self.on_contact, 1)
        self.create_subscription(Twist, "cmd_vel_in", self.on_command, 1)

    def on_odometry(self, message):
        self.speed_mps = abs(message.twist.twist.linear.x)

    def on_contact(self, message):
        self.heard_s = self.get_clock().now().nanoseconds / 1e9
        self.braking = must_brake(message.data, self.speed_mps) or (self.braking and self.speed_mps > STANDING_MPS)

    def on_command(self, message):
        silent = self.get_clock().now().nanoseconds / 1e9 - self.heard_s > SILENCE_S  # which is no clear road
        self.output.publish(Twist() if self.braking or silent else message)


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(Brake())
