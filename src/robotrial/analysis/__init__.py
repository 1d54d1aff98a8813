"""From stored trials to a summary."""
