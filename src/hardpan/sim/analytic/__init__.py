"""The analytic soil model: contact, the solver and the step, as Warp kernels."""
