# Your own path for the cause, from the input file.
name: column
column: null  # its name; in the cause's own units
