"""Axes of generalisation: those that any environment has, and from a study's to conditions."""

from robotrial.core.perturbation import Axis, NotApplicable, Setup

__all__ = ["Axis", "NotApplicable", "Setup"]
