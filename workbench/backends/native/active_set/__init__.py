"""The exact engine: Newton steps on a support that gains and loses columns."""
