"""Comparing and tuning models on held-out events."""

from coldrank.data import splits
from coldrank.evaluation.comparison import compare
from coldrank.evaluation.report import Report
from coldrank.evaluation.results import Result
from coldrank.evaluation.runs import measure
from coldrank.evaluation.tuning import Tuned, tune

__all__ = ["Report", "Result", "Tuned", "compare", "measure", "splits", "tune"]
