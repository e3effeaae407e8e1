"""Routes for slices."""

from holdoutguard_service.http.api import Api

api = Api("Slices")
