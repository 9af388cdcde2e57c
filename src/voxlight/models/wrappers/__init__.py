"""Models that wrap a model, and learn their own step on each training fold under each labeling."""
