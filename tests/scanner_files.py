"""Small Bruker and Varian scans, for the tests."""

import numpy as np


def write_bruker(folder, stored, groups, *, size=(4, 3), slice_mm=(0,), number=1, **changes):
    """``stored`` is in the order of the file; ``groups`` are (length, kind), fastest first."""
    count = int(np.prod([length for length, _ in groups]))

    def array(values, shape=None):
        return f"( {shape or len(values)} )\n" + " ".join(map(str, values))

    fields = {
        "VisuVersion": 3,
        "VisuCreatorVersion": "( 65 )\n<6.0.1>",
        "VisuCoreFrameCount": count,
        "VisuCoreDim": len(size),
        "VisuCoreSize": size,
        "VisuCoreDimDesc": ["spatial"] * len(size),
        "VisuCoreExtent": [length / 2 for length in size],
        "VisuCoreFrameThickness": [1],
        "VisuCoreOrientation": array(
            [1, 0, 0, 0, 1, 0, 0, 0, 1] * len(slice_mm), f"{len(slice_mm)}, 9"
        ),
        "VisuCorePosition": array([v for z in slice_mm for v in (5, 6, z)], f"{len(slice_mm)}, 3"),
        "VisuCoreDataOffs": [0] * count,
        "VisuCoreDataSlope": [1] * count,
        "VisuCoreWordType": "_16BIT_SGN_INT",
        "VisuCoreByteOrder": "littleEndian",
        "VisuFGOrderDescDim": len(groups),
        "VisuFGOrderDesc": [f"({length}, <FG_{kind}>, <>, 0, 0)" for length, kind in groups],
    } | changes
    lines = [f"##${k}={array(v) if isinstance(v, list | tuple) else v}" for k, v in fields.items()]
    (pdata := folder / "pdata" / str(number)).mkdir(parents=True)
    text = "\n".join(["##TITLE=t", "##JCAMPDX=4.24", *lines, "##END="])
    (pdata / "visu_pars").write_text(text, encoding="utf-8")
    stored.astype("<i2").tofile(pdata / "2dseq")
    (folder / "method").write_text("##TITLE=t\n##JCAMPDX=4.24\n##$PVM_NRepetitions=1\n##END=")
    return folder


def write_fdf(
    path, values, *, order="<", cm=0.0, frame=1, slices=2, frames=3, storage="float", dtype="f4"
):
    header = f"""#!/usr/local/fdf/startup
char  *storage = "{storage}";
char  *type = "{"complex" if dtype == "c8" else "absval"}";
float  bits = {8 * np.dtype(dtype).itemsize};
float  matrix[] = {{{", ".join(map(str, values.shape[::-1]))}}};
float  location[] = {{0.0,0.0,{cm}}};
float  roi[] = {{2.0,3.0,0.1}};
int    slices = {slices};
int    array_index = {frame};
float  array_dim = {frames}.0000;
{"int    bigendian = 0;" * (order == "<")}
\f\n\n\0"""
    path.write_bytes(header.encode() + values.astype(order + dtype).tobytes())
