"""Reaches Redis: connections, topologies, settings and the names of keys."""
