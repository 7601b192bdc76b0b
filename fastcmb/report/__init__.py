"""Plots, and the HTML report that holds them."""

from fastcmb.report import plots as plots
