"""The data files behind a run, as far as its recorded settings tell without reading them."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

Dataset = Mapping[str, Any]  # the `dataset` of an identity


def input_files(dataset: Dataset) -> tuple[str, ...]:
    """The files whose checksum is the run's `input_checksum`, whatever its other settings are."""
    paths = dataset.get("path") if dataset["name"] in ("file", "modis") else None
    return tuple(map(str, paths if isinstance(paths, list) else [paths] if paths else []))


def is_fixed(dataset: Dataset) -> bool:
    """Whether settings and code alone decide the data: a simulation, or a checked download."""
    return dataset["name"] in ("synthetic", "modis") and not input_files(dataset)


def input_checksums(datasets: Sequence[Dataset], working_folder: Path) -> list[str | None]:
    """The `input_checksum` that a run of each would have now; None where that is unknown."""

    @cache
    def of(names: tuple[str, ...]) -> str | None:
        files = list(dict.fromkeys(working_folder / os.path.expanduser(name) for name in names))
        if not files or not all(os.path.isfile(f) and os.access(f, os.R_OK) for f in files):
            return None
        from scevae_cli.data.formats import checksum  # slow to import

        return checksum(files)

    return [of(input_files(dataset)) for dataset in datasets]
