"""The routes under /v1."""

from holdoutguard_service.http.routes import (
    audit,
    certificates,
    holdouts,
    promotions,
    recounts,
    reports,
    runs,
    slices,
    tables,
    tokens,
)

_MODULES = (
    holdouts,
    recounts,
    tokens,
    runs,
    certificates,
    promotions,
    audit,
    slices,
    tables,
    reports,
)
APIS = [module.api for module in _MODULES]
