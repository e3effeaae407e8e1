"""The routes under /v1."""

from holdoutguard_service.http.routes import (
    audit,
    certificates,
    holdouts,
    recounts,
    runs,
    slices,
    tables,
    tokens,
)

_MODULES = (holdouts, recounts, tokens, runs, certificates, audit, slices, tables)
APIS = [module.api for module in _MODULES]
