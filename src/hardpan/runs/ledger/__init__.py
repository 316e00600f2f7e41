"""The team's ledger: append-only records, and the pages that are written from them."""
