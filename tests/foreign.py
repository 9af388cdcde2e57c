"""Small simulated files, laid out as MATLAB, AFNI and fMRIPrep write theirs."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
import scipy.io

SHAPE = (3, 2, 4)
EVENTS = pd.DataFrame({"onset": [8.0, 24, 40, 56], "duration": 2.0, "trial_type": [*"abab"]})


def image(values, tr=2.0):
    made = nib.Nifti1Image(np.asarray(values, np.float32), np.eye(4))
    made.header["pixdim"][4] = tr
    made.header.set_xyzt_units("mm", "sec")
    return made


def bold(seed=0, n=40, tr=2.0):
    return image(np.random.default_rng(seed).normal(100, 1, (*SHAPE, n)), tr)


MASK = image(np.ones(SHAPE))


def write(path, content):
    """Write an image, a table, JSON or text, by the content's type."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pd.DataFrame):
        content.to_csv(path, sep="\t", index=False, na_rep="n/a")
    elif isinstance(content, dict | str):
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    else:
        content.to_filename(path)
    return path


def said(holder, kind):
    return " ".join(note.text for note in holder.notes if note.kind == kind)


def save_mat(path, variables, version):
    """Save dicts as structs, tuples of dicts as struct arrays, and lists as cell arrays."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if version == "5":
        scipy.io.savemat(path, {name: _for_scipy(value) for name, value in variables.items()})
        return path
    import h5py

    with h5py.File(path, "w", userblock_size=512) as file:
        references = file.create_group("#refs#")
        for name, value in variables.items():
            _to_hdf5(file, name, value, references)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def _for_scipy(value):
    if isinstance(value, dict):
        return {key: _for_scipy(item) for key, item in value.items()}
    if not isinstance(value, list | tuple):
        return value
    is_struct = isinstance(value, tuple)
    out = np.empty((1, len(value)), [(key, object) for key in value[0]] if is_struct else object)
    for i, item in enumerate(value):
        out[0, i] = tuple(map(_for_scipy, item.values())) if is_struct else _for_scipy(item)
    return out


def _to_hdf5(parent, name, value, references):
    import h5py

    def cells(group, key, items):
        links = []
        for item in items:
            number = len(references.attrs)
            references.attrs[str(number)] = 0
            links.append([_to_hdf5(references, str(number), item, references).ref])
        return group.create_dataset(key, data=links, dtype=h5py.ref_dtype)

    value = value[0] if isinstance(value, tuple) and len(value) == 1 else value
    if isinstance(value, dict | tuple):
        node, kind = parent.create_group(name), "struct"
        for key in value if isinstance(value, dict) else value[0]:
            if isinstance(value, dict):
                _to_hdf5(node, key, value[key], references)
            else:
                cells(node, key, [item[key] for item in value])
    elif isinstance(value, list):
        node, kind = cells(parent, name, value), "cell"
    elif np.asarray(value).dtype.kind == "U":
        rows = np.atleast_1d(value)
        codes = [[ord(letter) for letter in row.ljust(max(map(len, rows)))] for row in rows]
        node, kind = parent.create_dataset(name, data=np.array(codes, np.uint16).T), "char"
    elif np.size(value) == 0:
        node, kind = parent.create_dataset(name, data=np.zeros(2, np.uint64)), "double"
        node.attrs["MATLAB_empty"] = 1
    else:
        node, kind = parent.create_dataset(name, data=np.atleast_2d(value).astype(float).T), "double"
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


def save_brik(path, values, labels):
    """Write 16-bit sub-bricks, each with its own scale factor, as README.attributes describes."""
    factors = np.abs(values).max(axis=(0, 1, 2)).astype(float) / 32767
    numbers = {
        "DATASET_RANK": [3, len(labels)],
        "DATASET_DIMENSIONS": values.shape[:3],
        "BRICK_TYPES": [1] * len(labels),
        "BRICK_FLOAT_FACS": factors,
        "DELTA": [-1.0, -1.0, 1.0],
        "IJK_TO_DICOM_REAL": np.diag([-1.0, -1, 1, 1])[:3].ravel(),
    }
    parts = [
        f"type = {'float' if isinstance(row[0], float) else 'integer'}-attribute\nname = {name}\n"
        f"count = {len(row)}\n {' '.join(map(str, row))}\n"
        for name, row in numbers.items()
    ]
    for name, text in {"BRICK_LABS": "~".join(labels), "BYTEORDER_STRING": "LSB_FIRST"}.items():
        parts.append(f"type = string-attribute\nname = {name}\ncount = {len(text) + 1}\n'{text}~\n")
    path.with_suffix(".BRIK").write_bytes(np.round(values / factors).astype("<i2").tobytes(order="F"))
    return write(path, "\n" + "\n".join(parts))


def fmriprep_table(n=40, seed=0, n_dummies=0):
    names = ["csf", "white_matter", "trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z", "global_signal"]
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(n, len(names))), columns=names)
    table = table.assign(std_dvars=[np.nan, *[1.0] * (n - 1)], framewise_displacement=[np.nan, *[0.1] * (n - 1)])
    return table.assign(**{f"non_steady_state_outlier{i:02}": np.eye(n)[i] for i in range(n_dummies)})
