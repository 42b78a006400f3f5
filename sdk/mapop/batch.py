"""Run a panel over a CSV, JSONL or xlsx file, and resume where it stopped."""

from mapop._batch.on_ray import run_file_on_ray
from mapop._batch.rows import Row, Rows
from mapop._batch.run import Problem, Report, run_file, stored_decisions

__all__ = ["Problem", "Report", "Row", "Rows", "run_file", "run_file_on_ray", "stored_decisions"]
