"""What tests and benchmarks share: servers, simulated data and fixtures."""
