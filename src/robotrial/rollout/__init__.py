"""The plan, the one rollout loop, and the processes that run it."""
