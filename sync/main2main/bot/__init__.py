"""Keeps one pull request current: syncs from the base branch, pushes, and says what was done."""
