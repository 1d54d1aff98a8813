"""Policy adapters."""
