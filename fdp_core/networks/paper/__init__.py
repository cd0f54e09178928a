"""The paper's two networks and its two baselines: one depth image from a clip of frames."""
