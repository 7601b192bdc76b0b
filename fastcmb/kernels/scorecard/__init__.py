"""The kernels of the scorecard learner."""
