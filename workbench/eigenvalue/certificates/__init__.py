"""The check of a bracket on the restricted eigenvalue, and the error bounds that follow."""
