"""Talks to the service: connections, retries, and the base classes of the handles."""
