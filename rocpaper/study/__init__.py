"""Simulation studies: scenarios, runs, and summaries with their Monte Carlo errors."""

from rocpaper.estimators import accepts_batch
from rocpaper.study.intervals import simulate_intervals
from rocpaper.study.scenarios import Scenario
from rocpaper.study.simulation import load_results, save_results, simulate
from rocpaper.study.summaries import error_ratio, summarise

__all__ = [
    "Scenario",
    "accepts_batch",
    "error_ratio",
    "load_results",
    "save_results",
    "simulate",
    "simulate_intervals",
    "summarise",
]
