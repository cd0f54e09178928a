"""Small and thin things on the road, which the depth network blurs away: found, confirmed over frames, remembered."""
