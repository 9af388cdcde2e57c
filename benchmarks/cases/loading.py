"""Reading simulated files of every kind, beside nibabel, SciPy, pandas and PyNWB, which check nothing."""

import json
import os
from datetime import UTC, datetime

import nibabel as nib
import numpy as np
import pandas as pd
import scipy.io
from isal import igzip

import voxlight as vx
from cases import Work, step

SHAPE, TR, CLASSES = (35, 41, 21), 1.3, ["face", "house", "tool"]
AFFINE = np.diag([2.7, 2.7, 3.3, 1])
BRAIN = sum(axis**2 for axis in np.meshgrid(*(np.linspace(-1, 1, n) for n in SHAPE), indexing="ij")) < 0.9
MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
RNG = np.random.default_rng(0)


def save(values, path):
    image = nib.Nifti1Image(values, AFFINE)
    image.header["pixdim"][4] = TR
    image.header.set_xyzt_units("mm", "sec")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(igzip.compress(image.to_bytes(), 0) if path.suffix == ".gz" else image.to_bytes())
    return path


def save_table(table, path):
    pd.DataFrame(table).to_csv(path, sep="\t", index=False, na_rep="n/a")
    return path


def save_mask(path):
    return save(BRAIN.astype(np.uint8), path)


def save_beta(path):
    return save(BRAIN * RNG.standard_normal(SHAPE, np.float32), path)


def draw_events(n_volumes, spacing_s=11):
    onsets = np.arange(6, TR * n_volumes - 18, spacing_s)
    labels = RNG.permutation(np.resize(CLASSES, len(onsets)))
    return pd.DataFrame(
        {"onset": onsets + RNG.uniform(0, 2, len(onsets)).round(2), "duration": 1, "trial_type": labels}
    )


def draw_confounds(n_volumes, n_others=0):
    names = [*MOTION, "csf", "white_matter", *(f"a_comp_cor_{i:02}" for i in range(n_others))]
    return pd.DataFrame(RNG.normal(0, 0.1, (n_volumes, len(names))), columns=names)


def save_runs(folder, n_runs, n_volumes=113, spacing_s=11, ending="nii.gz"):
    """Write runs of noise, each with its events and confounds, and give the three lists of files and the mask."""
    noise = RNG.integers(0, 40, (n_volumes, *SHAPE[::-1]), np.int16) * BRAIN.T + np.int16(1000) * BRAIN.T
    stems = [f"{folder}/run-{run + 1:02}" for run in range(n_runs)]
    return (
        [save(np.roll(noise, run, axis=0).T, folder / f"{stem}_bold.{ending}") for run, stem in enumerate(stems)],
        [save_table(draw_events(n_volumes, spacing_s), f"{stem}_events.tsv") for stem in stems],
        [save_table(draw_confounds(n_volumes), f"{stem}_confounds.tsv") for stem in stems],
        save_mask(folder / "mask.nii.gz"),
    )


def masked(files, mask):
    inside = nib.load(mask).get_fdata() > 0
    return [nib.load(file).get_fdata(dtype=np.float32)[inside].T for file in files]


def tables(files):
    return [pd.read_csv(file, sep="\t") for file in files]


def count(usual, size, least=1):
    return max(least, round(usual * size))


@step
def series(size, folder):
    bold, events, confounds, mask = save_runs(folder, n := count(5, size))
    part = min(n, 8)
    return Work(
        f"{n} gzipped runs of 35 × 41 × 21 × 113",
        lambda: vx.load_series(bold, events, confounds=confounds, mask=mask),
        lambda: (masked(bold[:part], mask), tables(events[:part] + confounds[:part])),
        part / n,
    )


@step
def bids(size, folder):
    from nilearn.interfaces.fmriprep import load_confounds

    subjects, prepared = [f"sub-{i + 1:02}" for i in range(count(2, size))], folder / "derivatives" / "fmriprep"
    bold, events, _, mask = save_runs(folder / "first", 3)
    table = draw_confounds(113, 200).assign(std_dvars=1.0, cosine00=np.cos(np.linspace(0, np.pi, 113)))
    confounds = save_table(table, folder / "first" / "confounds.tsv")
    for subject in subjects:
        for root in folder, prepared:
            (root / subject / "func").mkdir(parents=True)
        for run in range(3):
            stem = f"{subject}/func/{subject}_task-objects_run-{run + 1}"
            os.link(events[run], folder / f"{stem}_events.tsv")
            os.link(bold[run], prepared / f"{stem}_space-T1w_desc-preproc_bold.nii.gz")
            os.link(mask, prepared / f"{stem}_space-T1w_desc-brain_mask.nii.gz")
            os.link(confounds, prepared / f"{stem}_desc-confounds_timeseries.tsv")
            (prepared / f"{stem}_desc-confounds_timeseries.json").write_text("{}")
            (prepared / f"{stem}_space-T1w_desc-preproc_bold.json").write_text(json.dumps({"RepetitionTime": TR}))
    save_table({"participant_id": subjects, "age": 30}, folder / "participants.tsv")

    def peer():
        for subject in subjects[:3]:
            files = sorted(map(str, prepared.glob(f"{subject}/func/*_bold.nii.gz")))
            masked(files, next(prepared.glob(f"{subject}/func/*_mask.nii.gz")))
            load_confounds(files, strategy=["high_pass", "motion", "wm_csf"], motion="basic")
            tables([folder / "participants.tsv", *folder.glob(f"{subject}/func/*_events.tsv")])

    return Work(
        f"{len(subjects)} subjects of 3 runs, with 210 confounds",
        lambda: [len(vx.load_bids(folder, subject=each, participant_columns="age").runs) for each in subjects],
        peer,
        len(subjects[:3]) / len(subjects),
    )


@step
def patterns(size, folder):
    n, mask = count(90, size), save_mask(folder / "mask.nii.gz")
    files = [save_beta(folder / f"beta_{i:04}.nii.gz") for i in range(n)]
    samples = save_table({"condition": np.resize(CLASSES, n), "run": np.arange(n) // 9}, folder / "samples.tsv")
    return Work(
        f"{n} gzipped 3-D images",
        lambda: vx.load_patterns(files, samples, mask=mask),
        lambda: (np.array(masked(files, mask)), tables([samples])),
    )


@step
def spm(size, folder):
    def structs(field, values):
        return np.array([(value,) for value in values], [(field, object)])

    n_runs, trials = count(6, size), [f"{CLASSES[i % 3]}_{i}" for i in range(13)]
    names = [f"Sn({run + 1}) {trial}*bf(1)" for run in range(n_runs) for trial in trials]
    files = [save_beta(folder / f"beta_{i + 1:04}.nii").name for i in range(len(names))]
    model = {
        "Sess": structs("U", [structs("ons", 9.0 * np.arange(13))] * n_runs),
        "Vbeta": structs("fname", files),
        "xX": {"name": np.array(names, object), "X": np.kron(np.eye(n_runs), RNG.normal(size=(113, 13)))},
        "xBF": {"name": "hrf", "UNITS": "secs"},
        "nscan": [113] * n_runs,
        "VM": {"fname": save_mask(folder / "mask.nii").name},
    }
    scipy.io.savemat(folder / "SPM.mat", {"SPM": model}, do_compression=True)

    def peer():
        read = scipy.io.loadmat(folder / "SPM.mat", simplify_cells=True)["SPM"]
        return np.array(masked([folder / each["fname"] for each in read["Vbeta"]], folder / "mask.nii"))

    return Work(f"{len(names)} single-trial betas", lambda: vx.load_spm(folder), peer)


@step
def feat(size, folder):
    folders = [folder / f"run-{run + 1:02}.feat" for run in range(count(8, size))]
    names = "".join(f"/ContrastName{i + 1} class{i}\n" for i in range(7))
    for each in folders:
        save_mask(each / "mask.nii.gz")
        np.savetxt(each / "design.con", np.eye(7), header=f"{names}/Matrix", comments="")
        for i in range(7):
            save_beta(each / "stats" / f"cope{i + 1}.nii.gz")
    return Work(
        f"{len(folders)} FEAT folders of 7 copes",
        lambda: vx.load_feat(folders),
        lambda: np.array([masked(sorted(each.glob("stats/cope*")), each / "mask.nii.gz") for each in folders]),
    )


@step
def afni(size, folder):
    n, mask = count(40, size), save_mask(folder / "mask.nii.gz")
    labels = [f"{name}#{i}_{kind}" for name in CLASSES for i in range(n) for kind in ("Coef", "Tstat")]
    image = nib.Nifti1Image(RNG.standard_normal((len(labels), *SHAPE[::-1]), np.float32).T, AFFINE)
    attribute = '<AFNI_atr atr_name="BRICK_LABS">"{}"</AFNI_atr>'.format("~".join(labels))
    image.header.extensions.append(nib.nifti1.Nifti1Extension("afni", attribute.encode()))
    image.to_filename(bucket := folder / "bucket.nii")
    for i, name in enumerate(CLASSES):
        np.savetxt(folder / f"{name}.1D", np.tile(30 * np.arange(4) + 9 * i, (n // 4, 1)), "%g")
    timing = [folder / f"{name}.1D" for name in CLASSES]
    return Work(
        f"a bucket of {3 * n:,} trials and their t values",
        lambda: vx.load_afni(bucket, timing=timing, mask=mask),
        lambda: (masked([bucket], mask)[0][::2].copy(), [np.loadtxt(file) for file in timing]),
    )


@step
def timing_files(size, folder):
    n = count(10, size, 2)
    onsets, runs = RNG.uniform(0, 400, (3, n, 17)).round(2), range(n)
    for name, own in zip(CLASSES, onsets, strict=True):
        np.savetxt(folder / f"{name}.1D", own, "%g")
        for run in runs:
            np.savetxt(folder / f"{name}_run-{run + 1}.txt", np.column_stack([own[run], np.ones((17, 2))]), "%g")
    for run in runs:
        cells = np.fromiter(onsets[:, run], object), np.array([1.0] * 3, object), np.array(CLASSES, object)
        scipy.io.savemat(folder / f"run-{run + 1}.mat", dict(zip(("onsets", "durations", "names"), cells, strict=True)))

    def ours():
        vx.fsl_events(list(folder.glob("*.txt")))
        vx.afni_events(list(folder.glob("*.1D")), duration_s=1)
        vx.spm_events(list(folder.glob("*.mat")), units="secs")

    def peer():
        def table(times):
            pairs = zip(CLASSES, times, strict=True)
            parts = [pd.DataFrame({"onset": own, "duration": 1, "trial_type": name}) for name, own in pairs]
            return pd.concat(parts).sort_values("onset")

        rows = [np.loadtxt(folder / f"{name}.1D") for name in CLASSES]
        for run in runs:
            table(np.loadtxt(folder / f"{name}_run-{run + 1}.txt")[:, 0] for name in CLASSES)
            table(own[run] for own in rows)
            table(scipy.io.loadmat(folder / f"run-{run + 1}.mat", simplify_cells=True)["onsets"])

    return Work(f"{n} runs in FSL's, AFNI's and SPM's files", ours, peer)


@step
def arrays(size, folder):
    n = count(120, size)
    data, labels = RNG.normal(size=(n, 1501)), {"condition": np.arange(n) % 3, "run": np.arange(n) // 6}
    scipy.io.savemat(mat := folder / "patterns.mat", {"Y": data, **labels}, do_compression=True)
    header = ",".join([*labels, *(f"v{i}" for i in range(1501))])
    rows = np.column_stack([*labels.values(), data])
    np.savetxt(text := folder / "patterns.csv", rows, "%.6g", ",", header=header, comments="")
    return Work(
        f"{n:,} × 1,501 in a .mat and a .csv file",
        lambda: (vx.load_array(mat), vx.load_array(text)),
        lambda: (scipy.io.loadmat(mat), pd.read_csv(text).drop(columns=list(labels)).to_numpy()),
    )


@step
def surfaces(size, folder):
    from nilearn.datasets import load_fsaverage

    n, values = count(3, size), RNG.normal(100, 1, (57, 10242)).round(1).astype(np.float32)
    files = [folder / f"run-{run + 1:02}_hemi-{side}_bold.func.gii" for run in range(n) for side in "LR"]
    for i, file in enumerate(files):
        maps = [nib.gifti.GiftiDataArray(row + i, encoding="B64BIN") for row in values]
        nib.GiftiImage(darrays=maps).to_filename(file)
    events = [draw_events(57) for _ in range(n)]

    def peer():
        meshes = load_fsaverage("fsaverage5")
        shapes = [mesh.coordinates for kind in ("pial", "white_matter") for mesh in meshes[kind].parts.values()]
        return shapes, [np.array(nib.load(file).agg_data()) for file in files]

    return Work(
        f"{n} GIFTI runs of 20,484 × 57, and their meshes",
        lambda: vx.load_series(files, events, tr=TR, mesh="fsaverage5"),
        peer,
    )


def draw_trains(n_units, length_s=600):
    onsets = np.arange(2, length_s - 2, 1.1).round(3)
    trials = pd.DataFrame({"onset": onsets, "condition": np.resize(CLASSES, len(onsets))})
    return np.sort(RNG.uniform(0, length_s, (n_units, 7 * length_s))).round(5), trials


@step
def spike_tables(size, folder):
    trains, trials = draw_trains(count(37, size))
    order = np.argsort(trains, axis=None)
    spikes = save_table({"cluster": order // trains.shape[1], "time_s": trains.flat[order]}, folder / "spikes.tsv")
    trials = save_table(trials, folder / "trials.tsv")

    def peer():
        times, _ = tables([spikes, trials])
        return {unit: np.sort(own) for unit, own in times.groupby("cluster")["time_s"]}

    return Work(f"{trains.size:,} spikes in a table", lambda: vx.load_spikes(spikes, trials), peer)


@step
def rasters(size, folder):
    for unit in range(n := count(19, size)):
        labels = {"stimulus": RNG.permutation(np.array(CLASSES * 47, object))}
        content = {"raster_data": 1.0 * (RNG.random((141, 900)) < 0.01), "raster_labels": labels}
        content["raster_site_info"] = {"alignment_event_time": 301, "session": unit}
        scipy.io.savemat(folder / f"unit{unit}.mat", content, do_compression=True)

    def peer():
        read = (scipy.io.loadmat(file, simplify_cells=True) for file in folder.glob("*.mat"))
        return [(np.nonzero(each["raster_data"]), pd.DataFrame(each["raster_labels"])) for each in read]

    return Work(f"{n} raster files of 141 × 900", lambda: vx.load_spikes(folder), peer)


@step
def nwb(size, folder):
    import pynwb

    trains, trials = draw_trains(count(37, size))
    content = pynwb.NWBFile("Simulated", "simulated", datetime(2020, 1, 1, tzinfo=UTC))
    content.add_trial_column("condition", "The class")
    for onset, condition in trials.itertuples(index=False):
        content.add_trial(onset, onset + 0.5, condition=condition)
    ends = trains.shape[1] * np.arange(1, len(trains) + 1)
    times = pynwb.core.VectorData(name="spike_times", description="Simulated", data=trains.ravel())
    index = pynwb.core.VectorIndex(name="spike_times_index", data=ends, target=times)
    content.units = pynwb.misc.Units(name="units", id=list(range(len(trains))), columns=[times, index])
    with pynwb.NWBHDF5IO(path := folder / "session.nwb", "w") as file:
        file.write(content)

    def peer():
        with pynwb.NWBHDF5IO(path, "r") as file:
            read = file.read()
            return read.units.to_dataframe(), read.trials.to_dataframe()

    return Work(f"{trains.size:,} spikes in an NWB file", lambda: vx.load_spikes(path), peer)


@step
def participants(size, folder):
    n = count(150, size)
    scores = {f"score_{i}": RNG.normal(50, 9, n).round(1) for i in range(23)}
    table = {"participant_id": [f"sub-{i:04}" for i in range(n)], "group": np.resize(["control", "patient"], n)}
    path = save_table(table | scores, folder / "participants.tsv")

    def peer():
        (read,) = tables([path])
        return read.set_index(read["participant_id"].str.removeprefix("sub-"), verify_integrity=True)

    return Work(f"{n:,} participants × 25 columns", lambda: vx.load_participants(path), peer)
