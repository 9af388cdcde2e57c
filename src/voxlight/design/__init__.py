"""Classes, folds, permutations and neighbourhoods."""
