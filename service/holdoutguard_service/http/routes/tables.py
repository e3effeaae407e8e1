"""Routes for tables."""

from holdoutguard_service.http.api import Api

api = Api("Tables")
