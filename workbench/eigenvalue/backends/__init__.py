"""Proposals for the restricted eigenvalue: witnesses from above, and evidence from below."""
