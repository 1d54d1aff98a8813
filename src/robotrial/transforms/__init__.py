"""Declared mappings between an environment and a policy."""
