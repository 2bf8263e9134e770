"""The CP engine: model, losses, kernels and solvers. Arrays only."""
