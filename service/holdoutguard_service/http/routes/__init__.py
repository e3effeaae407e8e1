"""The routes under /v1."""

from holdoutguard_service.http.routes import (
    audit,
    certificates,
    holdouts,
    runs,
    slices,
    tables,
    tokens,
)

APIS = [module.api for module in (holdouts, tokens, runs, certificates, audit, slices, tables)]
