"""Backs ledgers up, and notices when Redis has forgotten what was answered."""
