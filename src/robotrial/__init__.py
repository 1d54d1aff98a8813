"""Evaluate robot policies: whether they work, how sure you can be, and why they fail."""
