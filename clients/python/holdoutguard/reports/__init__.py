"""Reports and closings: many certificates, asked for together."""
