"""What a study file may call. This imports nothing, so that a run with nothing to do stays quick."""

DATA, CLEAN, ESTIMATE, QUALITY = "data", "clean", "estimate", "quality"
NEEDED = "?"


def _each(names: str, of: str | None) -> dict[str, str | None]:
    return dict.fromkeys(names.split(), of)


# Each call, and the step that it is applied to unless ``of`` names another. None takes no such step.
LOADERS = _each("load_bids load_series load_patterns load_spm load_feat load_afni load_array load_spikes", None)
ESTIMATORS = _each(
    "Series.estimate Series.volumes Series.window_means Series.lags Spikes.rates estimate_by_region", CLEAN
)
REGIONS = {
    **_each("Region.from_mask Region.from_atlas Region.sphere Region.cube", DATA),
    **_each("Region.top Region.square Region.cluster Region.union Region.intersection Region.difference", NEEDED),
    **_each("Region.dilate Region.allow_circular", NEEDED),
}
ANALYSES = {
    **_each("decode searchlight regress split_half decode_over_time decode_over_units decode_invariant", ESTIMATE),
    **_each("calibrate tuning sparseness clustering binning_curves removal_curves filter_curves", ESTIMATE),
    **_each("radial_bias nasotemporal_bias map_bias field_map", ESTIMATE),
    **_each("eliminate bilinear rsa markers decode_gratings spatial_scale psth adaptation quality", CLEAN),
    **_each("agreement compare_areas correlate_maps", NEEDED),
    **_each("retinotopy eye_dominance", None),
}
GROUPS = _each("group compare_groups compare_paired correlate symptoms compare_models shared_areas scale_group", NEEDED)
STEPS = {
    **LOADERS,
    **ESTIMATORS,
    **REGIONS,
    **_each("Series.clean Series.select Spikes.select", DATA),
    **_each("Series.residuals Series.own_hrf contrast preference", CLEAN),
    **_each("Patterns.select Patterns.center Rates.select Rates.patterns Pseudopopulation attach_maps", ESTIMATE),
    **_each("mean_difference average_regions", ESTIMATE),
    **_each("Patterns.join GroupResult.regions", NEEDED),
    **_each("fsl_events afni_events spm_events load_mesh", None),
}

# The options whose text may be a file, and those whose text may be an object such as "SVM(C=10)".
FILE_OPTIONS = frozenset(
    """folder derivatives bold events samples mask mesh confounds censor images path models folders buckets timing files
    source spikes trials units rois centers atlas localizers region within by other participants anatomy maps dominance
    counterclockwise clockwise expanding contracting remove against preference""".split()  # noqa: SIM905
)
OBJECT_OPTIONS = ("model", "folds")
