"""Tables as people save them, turned into a design matrix.

`sources` and `delimited` turn a file into a grid, `layout` finds the table in the grid, `numerals`
and `columns` decide what each column holds, and `encoding` turns columns into numbers.
"""
