"""The proximal Newton method, for every smooth loss that is not plain least squares."""
