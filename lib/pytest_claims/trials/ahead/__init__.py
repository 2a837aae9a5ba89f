"""Running ahead: idle xdist workers compute the seeds that other claims will read next."""
