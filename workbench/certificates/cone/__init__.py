"""The checker for any cone program. `bound` and `verdict` are trusted; `repair` only searches."""
