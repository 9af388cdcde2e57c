"""``python -m voxlight``."""

from voxlight.cli import main

if __name__ == "__main__":
    main()
