"""The versions of the software behind a result."""

import platform
from functools import cache

from voxlight import __version__

_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "nibabel", "nilearn", "scikit-learn")


def software_versions() -> dict[str, str]:
    """Name the versions of voxlight, Python and the libraries that its numbers depend on."""
    return dict(_installed())


@cache
def _installed() -> dict[str, str]:
    from importlib.metadata import version

    libraries = {name: version(name) for name in _LIBRARIES}
    return {"voxlight": __version__, "python": platform.python_version(), **libraries}
