"""Training the default network: supervised, meta-training, and the refiner."""
