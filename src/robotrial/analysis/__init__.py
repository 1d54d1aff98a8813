"""From trial tables to a summary: rates, comparisons, attribution, gates and findings."""

from robotrial.analysis.gates import check_gates
from robotrial.analysis.stopping import StopMonitor
from robotrial.analysis.summarise import Analysis, analyse

__all__ = ["Analysis", "StopMonitor", "analyse", "check_gates"]
