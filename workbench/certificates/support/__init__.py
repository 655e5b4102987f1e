"""The proof that the exact optimum has an answer's support. `witness` holds the argument."""
