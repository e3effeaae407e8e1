"""Certificates and gates: the answers that read the vault. docs/guarantee.md has the argument."""
