"""What the client and the service share. It imports neither, nor Flask or Redis."""
