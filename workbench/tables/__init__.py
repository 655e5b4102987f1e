"""Tables as people save them, turned into a design matrix.

`sources` opens a file. `delimited` and `workbook` turn it into a grid, in which `layout` finds the
table; `parquet` has one already. `numerals` and `columns` decide what each column holds,
`roles` reads the target and its companions, `selection` chooses the predictors and the rows, and
`encoding` turns columns into numbers.
"""
