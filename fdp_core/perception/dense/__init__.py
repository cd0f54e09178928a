"""Parallax for every pixel of what stands still: measured by optical flow, and carried from frame to frame in 3D."""
