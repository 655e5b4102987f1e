"""What users hand over, checked: the design, labels, bounds and linear constraints."""
