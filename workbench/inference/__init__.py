"""What can be learnt from an answer beyond its coefficients."""
