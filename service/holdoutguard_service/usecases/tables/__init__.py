"""Seals tables, and answers the analyses that their budgets of α pay for."""
