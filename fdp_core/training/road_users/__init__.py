"""Training the heads for road users, the road and the own vehicle."""
