"""Run folders, their state, and the ledger."""
