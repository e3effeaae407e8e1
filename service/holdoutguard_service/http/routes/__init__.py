"""The routes under /v1. Marshmallow checks their requests, and only documents their replies."""

from holdoutguard_service.http.routes import (
    audit,
    certificates,
    holdouts,
    promotions,
    reports,
    runs,
    slices,
    tables,
    tokens,
)

_MODULES = (holdouts, tokens, runs, certificates, promotions, audit, slices, tables, reports)
APIS = [module.api for module in _MODULES]
