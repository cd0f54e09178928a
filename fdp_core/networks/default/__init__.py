"""The default network: present depth from one frame, and the refiner of its forecasts."""
