"""How much of what a holdout has disclosed counts against its certificates."""


def counted_against_vault(spent: int, vault_spent: int, vault_paid: int, has_vault: bool) -> int:
    """With no vault, searches read the same rows as certificates, and so count in full."""
    return vault_spent + (0 if has_vault else spent - vault_paid)
