"""The holdoutguard service. Imports point inward: http, usecases, store, stats."""
