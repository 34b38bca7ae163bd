"""ranx's runs, metrics, fusion and reports. What ranx computes, it computes in its own process."""

from coldrank.integrations.ranx.adapter import from_ranx, fuse, metric, report, to_qrels, to_run

__all__ = ["from_ranx", "fuse", "metric", "report", "to_qrels", "to_run"]
