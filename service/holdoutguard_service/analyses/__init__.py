"""Slices, tables and checks on labels. Pure: no Flask, Redis or clock."""
