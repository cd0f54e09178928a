"""The ROS 2 side of fdp: the forecasting node, a replay node and the demo."""
