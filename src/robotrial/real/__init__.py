"""Layer 4: blinded trials on a real robot, run by a person at a web console."""
