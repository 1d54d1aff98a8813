"""Environment adapters."""
