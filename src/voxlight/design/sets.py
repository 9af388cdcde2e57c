"""Sets of features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Sets:
    """Sets of columns, stored as a sparse matrix's rows: set s is ``indices[indptr[s]:indptr[s + 1]]``."""

    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]

    @classmethod
    def of(cls, members: Sequence[NDArray[np.integer]]) -> "Sets":
        """Pack one array of columns for each set."""
        return cls.sized([len(m) for m in members], np.concatenate(members))

    @classmethod
    def sized(cls, sizes: Sequence[int] | NDArray[np.integer], indices: NDArray[np.integer]) -> "Sets":
        """Cut an array of columns into consecutive sets."""
        return cls(np.append(0, np.cumsum(sizes, dtype=np.int64)), np.ascontiguousarray(indices, np.int32))

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The number of columns in each set."""
        return np.diff(self.indptr)

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __getitem__(self, number: int) -> NDArray[np.int32]:
        return self.indices[self.indptr[number] : self.indptr[number + 1]]

    def part(self, start: int, stop: int) -> "Sets":
        """Take consecutive sets."""
        indptr = self.indptr[start : stop + 1]
        return Sets(indptr - indptr[0], self.indices[indptr[0] : indptr[-1]])
