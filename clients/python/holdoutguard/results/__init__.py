"""What the service returns, and how each result prints."""
