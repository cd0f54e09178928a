"""Road users, and what blocks the lane, followed from frame to frame as rigid things in metres."""
