"""The demo: a drive played to the node over real DDS, then scored and made into a video."""
