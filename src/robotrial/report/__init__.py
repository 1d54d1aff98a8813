"""Rendering of a summary."""
