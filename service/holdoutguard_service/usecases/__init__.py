"""What the service does, one subject a module, free of HTTP."""
