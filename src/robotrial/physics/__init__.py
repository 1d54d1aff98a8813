"""MuJoCo access that several simulators share."""
