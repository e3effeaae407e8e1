"""The answers that read the vault. docs/proofs.md has the argument.

Validity rests on `risk`, `counts`, the prices in `answers` and `gates`, and on `certifying`, which
issues no interval narrower than the bound allows. Whatever is in `tuning` can only cost width.
"""
