# Your own series: CSV, TSV, Excel, Parquet or netCDF. See docs/data.md.
name: file
path: null  # one file, or a list of files that are joined on time
cause: null
effect: null
proxies: []  # noisy signs of the hidden confounder
controls: []  # measured confounders, numeric or categorical
time: null  # a column or a list of columns; null: the file's date column or time axis, else row order
