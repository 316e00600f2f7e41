"""Run folders, their state, their jobs, and the ledger."""
