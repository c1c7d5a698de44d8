"""An effect in every cell of a grid. docs/maps.md describes the whole.

cells           one cell's small result, from its series
survey          all cells, over the cores or the GPU, with a `journal` to resume from
assemble        the cells as maps and metrics, with `significance` over the whole field
folder          one job's map on disk; `tiles` joins those of a sweep
"""
