"""Code that bridges two supported revisions: the ledger that records it, and what takes it out again."""
