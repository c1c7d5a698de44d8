# Your own series: CSV, TSV, Excel, Parquet, Stata or netCDF. See docs/data.md.
name: file
path: null  # one file, a list of files, or a pattern such as data/*.csv
cause: null  # one column, or a list: each one's effect with the others held fixed
effect: null
outcome: continuous  # or count, or binary
offset: null  # the column that a count is a rate of, such as a population
by: null  # a column of groups, or season or month: an effect for each group
exogenous: false  # true declares that nothing hidden confounds the cause
proxies: []  # noisy signs of the hidden confounder
controls: []  # measured confounders, numeric or categorical
time: null  # one column or several; null finds it, and [] means row order
categorical: []  # proxies and controls whose numbers are categories
log: []  # variables to take the logarithm of
calendar: [trend, year, week, day]  # accounted for where the time axis has them; or none

# The steps that the estimate is about. The others stay as history.
start: null  # such as 1990, 1990-06 or 1990-06-15
end: null  # included
months: []  # 1 to 12
hours: []  # 0 to 23

space: mean  # of several places: their mean, cells for a map, pooled or stacked
region: null  # [south, north, west, east] in degrees
station: null  # the column of a long table that names the place, or file
select: null  # one level, member or station, such as {level: 500}

# For files that leave a doubt. A message names the one that is needed.
step: null  # average over even steps, such as 1h, 1D, 1W, 1M or 1Y
repeats: refuse  # rows with the same time: refuse, mean, first or last
join: auto  # pair differing stamps by calendar period, or each with the nearest
date_order: null  # dmy, mdy or ymd
decimal: null  # point or comma
missing: []  # further texts or numbers that mark a missing value
not_missing: []  # usual marks that are real values here, such as -999
header: null  # its row's number, or none
sheet: null  # of an Excel file
encoding: utf-8  # of a text file without a byte-order mark
