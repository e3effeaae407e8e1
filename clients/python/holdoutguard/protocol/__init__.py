"""What client and service must agree on: limits, metrics, arrays and their encoding."""
