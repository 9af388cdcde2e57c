"""A square matrix whose rows and columns are named, from a text file or a workbook."""

import os

import pandas as pd

from voxlight.io.cells import read_square
from voxlight.io.files import existing_file


def read_matrix(source: str | os.PathLike[str], name: str) -> pd.DataFrame:
    """Read a header of names, and below it a row for each, which may begin with its name.

    The corner cell may be empty or absent, and a title may stand above. Empty cells are NaN.
    """
    return read_square(existing_file(source, name), name)
