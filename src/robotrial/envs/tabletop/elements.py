"""What the parts of the MuJoCo model are built with."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement

import numpy as np

SHELL = (0.95, 0.95, 0.96, 1)
TRIM = (0.20, 0.22, 0.26, 1)

# Collision masks: the hand meets everything but itself, and fixtures meet only what moves freely.
HAND = {"contype": 1, "conaffinity": 0}
LOOSE = {"contype": 2, "conaffinity": 3}
FIXED = {"contype": 0, "conaffinity": 3}


def add(parent: Element, tag: str, **attributes: object) -> Element:
    words = {
        key: " ".join(map(str, np.ravel(np.array(value)))) for key, value in attributes.items()
    }
    return SubElement(parent, tag, words)
