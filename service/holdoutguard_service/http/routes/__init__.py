"""The routes under /v1."""

from holdoutguard_service.http.routes import (
    audit,
    certificates,
    holdouts,
    promotions,
    recounts,
    runs,
    slices,
    tables,
    tokens,
)

_MODULES = (holdouts, recounts, tokens, runs, certificates, promotions, audit, slices, tables)
APIS = [module.api for module in _MODULES]
