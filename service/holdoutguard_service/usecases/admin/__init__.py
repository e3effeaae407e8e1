"""What custodians, auditors and operators do."""
