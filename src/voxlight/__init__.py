"""Multivariate pattern analysis of fMRI, with permutation tests by default."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each public name is imported on first use, which keeps `import voxlight` instant.
_HOMES = {
    "InputError": "data.errors",
    "Patterns": "data.patterns",
    "load_patterns": "io.patterns",
    "Series": "recordings.series",
    "load_series": "recordings.loading",
    "load_bids": "recordings.bids",
    "load_participants": "io.participants",
    "load_spm": "io.spm",
    "load_feat": "io.fsl",
    "load_afni": "io.afni",
    "load_array": "io.arrays",
    "fsl_events": "io.onsets",
    "afni_events": "io.onsets",
    "spm_events": "io.onsets",
    "load_mesh": "io.meshes",
    "Region": "analyses.region",
    "contrast": "analyses.contrast",
    "DecodingResult": "results.decoding",
    "RegionsResult": "results.regions",
    "SearchlightResult": "results.searchlight",
    "load_result": "results.loading",
    "decode": "analyses.decoding",
    "searchlight": "analyses.searchlight",
    "SVM": "models.svm.model",
    "Ridge": "models.ridge",
    "LDA": "models.ridge",
    "GNB": "models.bayes",
    "Logistic": "models.logistic",
    "Correlation": "models.correlation",
    "SelectANOVA": "models.wrappers.anova",
    "PCA": "models.wrappers.pca",
    "RegressConfounds": "models.wrappers.confounds",
    "Tuned": "models.wrappers.tuning",
    "Platt": "models.wrappers.platt",
    "RunFolds": "design.schemes",
    "ConsecutiveFolds": "design.schemes",
    "BlockFolds": "design.schemes",
    "BlockCombinations": "design.schemes",
    "group": "analyses.groups.chance",
    "compare_groups": "analyses.groups.comparisons",
    "compare_paired": "analyses.groups.comparisons",
    "correlate": "analyses.groups.comparisons",
    "symptoms": "analyses.groups.symptoms",
    "markers": "analyses.markers",
    "mean_difference": "analyses.descriptions",
    "pattern_correlations": "analyses.descriptions",
    "average_regions": "analyses.descriptions",
    "GroupResult": "results.group",
    "Markers": "results.markers",
    "SymptomsResult": "results.symptoms",
    "eliminate": "analyses.elimination",
    "shared_areas": "analyses.groups.areas",
    "EliminationResult": "results.elimination",
    "SharedAreas": "results.areas",
    "simulate_areas": "simulate.areas",
    "bilinear": "analyses.bilinear.decoding",
    "BilinearClassifier": "models.bilinear.classifier",
    "BilinearResult": "results.bilinear",
    "simulate_dip": "simulate.dip",
    "rsa": "analyses.rsa.similarity",
    "split_half": "analyses.rsa.halves",
    "compare_models": "analyses.groups.models",
    "regress": "analyses.regression",
    "RDMs": "data.rdms",
    "RSAResult": "results.rsa",
    "SplitHalfResult": "results.rsa",
    "ModelComparison": "results.models",
    "RegressionResult": "results.regression",
    "simulate_cohort": "simulate.cohort",
    "simulate_bold": "simulate.bold",
    **import_module("voxlight.analyses.units").HOMES,
    **import_module("voxlight.analyses.scale").HOMES,
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'voxlight' has no attribute {name!r}")
    return getattr(import_module(f"voxlight.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
