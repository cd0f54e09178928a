"""A Scene to answers: depth images and clouds, for any horizon."""
