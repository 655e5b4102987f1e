"""The linear programs: quantile regression, exact basis pursuit and the Dantzig selector."""
