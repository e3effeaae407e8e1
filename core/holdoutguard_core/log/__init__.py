"""The audit log: each kind of entry, and exports."""
