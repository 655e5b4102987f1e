"""Tables as people save them or hold them in memory, turned into a design matrix.

`sources` opens a file. `delimited` and `workbook` turn it into a grid, in which `layout` finds the
table. Parquet and `frames` have one already, which `arrow` reads. `numerals` and `columns` decide
what each column holds, `roles` reads the target and its companions, `selection` chooses the
predictors and the rows, `encoding` turns columns into numbers, and `design` makes the matrix.
`new_rows` reads further rows in the same way.
"""
