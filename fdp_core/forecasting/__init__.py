"""A Scene to answers: depth images, clouds, grids, scans and the clearance of plans."""
