"""Reading ROS messages by their fields, so that the same code serves rclpy and bags."""
