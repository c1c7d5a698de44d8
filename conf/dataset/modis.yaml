# The paper's clouds and aerosols (Douglas, Manshausen and Jesson, arXiv:2110.15084; Apache-2.0).
name: modis
proxy: meteorological  # or uniform: noise, which says nothing of the confounder
path: null  # a copy already on disk; null downloads the file once
url: https://github.com/anndvision/data/raw/main/jasmin/four_outputs_liqcf_pacific.csv
sha256: aa55c95e01e502448b54a5241b3b42e1f70f03d21e7cf4938a2bceb4646eee75  # of the download
cache_dir: null  # for the download and the daily series; null is the user's cache folder

# The rows that Jesson et al. keep. null lifts a limit.
aod_min: 0.07
aod_max: 1.0
precip_max: 0.5  # not included
implausible: stop  # or warn: on units, values or days that cannot be right

calendar: [trend, year, week]  # or none
space: mean  # mean over the region, or cells for a map
region: null  # [south, north, west, east] in degrees
