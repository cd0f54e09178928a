"""Cameras, poses, the road plane, triangulation and drawing points. Nothing here keeps state between frames."""
