"""One effect from many places: a fit for each, as in a map, combined by random effects.

plan            what the places share, and what is kept of each one's fit
random_effects  the weighted mean, with errors that places share
assemble        the pooled result
folder          one job, from reading to saving
"""
