"""The one place where a candidate meets its certificate."""
