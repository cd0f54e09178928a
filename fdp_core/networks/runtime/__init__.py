"""Running frozen networks quickly: devices, precision, CUDA graphs and packed convolutions."""
