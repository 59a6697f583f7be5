"""(2, z, y, x) voxels of 2 x 1 x 0.5 um saved in every format, by its specification and without pathio."""

import json
import shutil
import struct
import zlib
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import h5py
import hdf5plugin
import numpy as np
import tifffile
import zarr

VOXEL_UM = (2, 1, 0.5)


def over_time(voxels, times):
    return np.stack([np.roll(voxels, time, axis=-1) for time in range(times)])


def views(voxels, times):
    return ((time, view) for time, one in enumerate(over_time(voxels, times)) for view in enumerate(one))


def bdv_xml(folder, loader, unit="um", attribute="channel"):
    setups = "".join(
        f"<ViewSetup><id>{i}</id><voxelSize><unit>{unit}</unit><size>0.5 1 2</size></voxelSize>"
        f"<attributes><{attribute}>{i}</{attribute}></attributes></ViewSetup>"
        for i in range(2)
    )
    xml = f"<SpimData><ImageLoader>{loader}</ImageLoader><ViewSetups>{setups}</ViewSetups></SpimData>"
    (folder / "v.xml").write_text(xml, "utf-8")
    return folder / "v.xml"


def bdv(folder, voxels, times=1, **described):
    stored = voxels.view(np.int16) if voxels.dtype == np.uint16 else voxels
    with h5py.File(folder / "v.h5", "w") as file:
        for time, (setup, channel) in views(stored, times):
            chunks = tuple(-(-size // 3) for size in channel.shape)
            file.create_dataset(f"t{time:05}/s{setup:02}/0/cells", data=channel, chunks=chunks, compression=1)
    return bdv_xml(folder, "<hdf5>v.h5</hdf5>", **described)


def bdv_linked(folder, voxels):
    xml = bdv(folder, voxels)
    (folder / "v.h5").rename(folder / "v-00.part")
    with h5py.File(folder / "v.h5", "w") as file:
        for name in ("t00000/s00/0", "t00000/s01/0"):
            file[name] = h5py.ExternalLink("v-00.part", name)
    return xml


def imaris(folder, voxels, times=1):
    def describe(group, **values):
        group.attrs.update({name: np.frombuffer(str(value).encode(), "S1") for name, value in values.items()})

    z, y, x = voxels.shape[1:]
    with h5py.File(folder / "v.ims", "w") as file:
        for time, (number, channel) in views(voxels, times):
            group = file.create_group(f"DataSet/ResolutionLevel 0/TimePoint {time}/Channel {number}")
            padded = np.pad(channel, [(0, -z % 8), (0, -y % 64), (0, -x % 64)])
            group.create_dataset("Data", data=padded, chunks=(8, 64, 64), **hdf5plugin.LZ4())
            describe(group, ImageSizeX=x, ImageSizeY=y, ImageSizeZ=z)
            describe(file.require_group(f"DataSetInfo/Channel {number}"), Name=["TO-PRO-3", "Eosin"][number])
        extents = {"ExtMin0": -7, "ExtMax0": x / 2 - 7, "ExtMin1": 3, "ExtMax1": y + 3, "ExtMin2": 0, "ExtMax2": 2 * z}
        describe(file.create_group("DataSetInfo/Image"), Unit="um", **extents)
    return folder / "v.ims"


def n5_dataset(folder, array, **attributes):
    block = [-(-size // 2) for size in array.shape]
    for corner in product(*(range(0, size, side) for size, side in zip(array.shape, block, strict=True))):
        part = array[tuple(slice(at, at + side) for at, side in zip(corner, block, strict=True))]
        file = folder.joinpath(*(str(at // side) for at, side in zip(corner[::-1], block[::-1], strict=True)))
        file.parent.mkdir(parents=True, exist_ok=True)
        header = struct.pack(f">HH{part.ndim}I", 0, part.ndim, *part.shape[::-1])
        file.write_bytes(header + zlib.compress(part.astype(part.dtype.newbyteorder(">")).tobytes(), 1, wbits=31))
    layout = {"dimensions": array.shape[::-1], "blockSize": block[::-1], "dataType": array.dtype.name}
    (folder / "attributes.json").write_text(json.dumps(layout | {"compression": {"type": "gzip"}} | attributes))


def n5(folder, voxels):
    sizes = {"resolution": [500, 1000, 2000, 1], "units": ["nm", "nm", "nm", ""]}
    n5_dataset(folder / "v.n5/raw", voxels, axes=["x", "y", "z", "c"], **sizes)
    return folder / "v.n5"


def n5_channels(folder, voxels):
    for number, channel in enumerate(voxels):
        n5_dataset(folder / f"v.n5/c{number}/s0", channel)
    pixel = {"dimensions": [0.5, 1, 2], "unit": "um"}
    (folder / "v.n5/attributes.json").write_text(json.dumps({"n5": "2.0.0", "pixelResolution": pixel}))
    return folder / "v.n5"


def bdv_n5(folder, voxels, times=1, **described):
    for time, (setup, channel) in views(voxels, times):
        n5_dataset(folder / f"v.n5/setup{setup}/timepoint{time}/s0", channel)
    return bdv_xml(folder, '<n5 type="relative">v.n5</n5>', **described)


def zarr_sharded(folder, voxels):
    image = zarr.open_group(folder / "v.ome.zarr", mode="w")
    chunks = (1, *(-(-size // 3) for size in voxels.shape[1:]))
    image.create_array("s0", data=voxels, chunks=chunks, shards=tuple(2 * side for side in chunks))
    axes = [{"name": "c", "type": "channel"}, *({"name": n, "type": "space", "unit": "micrometer"} for n in "zyx")]
    level = {"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [1, *VOXEL_UM]}]}
    image.attrs["ome"] = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [level]}]}
    return folder / "v.ome.zarr"


def zarr_04(folder, voxels, times=1):
    """As bioformats2raw does: version 2, five axes, the image in 0/, and here an overall scale too."""
    image = zarr.open_group(folder / "v.zarr", mode="w", zarr_format=2).create_group("0")
    chunks = (1, 2, *(-(-size // 2) for size in voxels.shape[1:]))
    image.create_array("full", data=over_time(voxels, times), chunks=chunks)
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
    level = {"path": "full", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 200, 100, 50]}]}
    overall = [{"type": "scale", "scale": [1, 1, 10, 10, 10]}]
    image.attrs["multiscales"] = [{"axes": axes, "datasets": [level], "coordinateTransformations": overall}]
    return folder / "v.zarr"


def imagej(folder, voxels, **more):
    metadata = {"axes": "ZCYX", "spacing": 2, "unit": "\\u00B5m"}
    tifffile.imwrite(folder / "v.tif", voxels.swapaxes(0, 1), imagej=True, resolution=(2, 1), metadata=metadata, **more)
    return folder / "v.tif"


def imagej_over_4_gb(folder, voxels):
    return imagej(folder, voxels, truncate=True, byteorder=">")


def ome_tiff(folder, voxels, times=1, **more):
    sizes = {"axes": "TCZYX", "PhysicalSizeZ": 2, "PhysicalSizeY": 1, "PhysicalSizeX": 0.5}
    how = {"compression": "zlib", "compressionargs": {"level": 1}, "photometric": "minisblack"}
    tifffile.imwrite(folder / "v.ome.tif", over_time(voxels, times), metadata=sizes, **how, **more)
    return folder / "v.ome.tif"


def ome_tiff_tiled(folder, voxels):
    return ome_tiff(folder, voxels, tile=(16, 16) if voxels.shape[-1] < 64 else (128, 128))


def ome_tiff_parts(folder, voxels, companion=False):
    """A file a plane. Each holds the whole description, or else points to the companion."""
    c, z, y, x = voxels.shape
    parts = {(i, k): (f"v_c{i}_z{k}.ome.tif", f"urn:uuid:{uuid4()}") for i, k in product(range(c), range(z))}
    planes = "".join(
        f'<TiffData FirstC="{i}" FirstZ="{k}" IFD="0" PlaneCount="1"><UUID FileName="{name}">{uuid}</UUID></TiffData>'
        for (i, k), (name, uuid) in parts.items()
    )
    image = (
        f'<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" SizeT="1" SizeC="{c}" SizeZ="{z}" '
        f'SizeY="{y}" SizeX="{x}" Type="{voxels.dtype.name.replace("float32", "float")}" PhysicalSizeZ="2" '
        f'PhysicalSizeY="1" PhysicalSizeX="0.5"><Channel ID="Channel:0"/><Channel ID="Channel:1"/>{planes}'
        "</Pixels></Image>"
    )

    def xml(uuid, body):
        return f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{uuid}">{body}</OME>'

    if companion:
        (folder / "v.companion.ome").write_text(xml(f"urn:uuid:{uuid4()}", image))
    for at, (name, uuid) in parts.items():
        body = '<BinaryOnly MetadataFile="v.companion.ome"/>' if companion else image
        tifffile.imwrite(folder / name, voxels[at], description=xml(uuid, body), metadata=None, ome=False)
    return folder / "v_c1_z1.ome.tif"


def ome_tiff_companion(folder, voxels):
    ome_tiff_parts(folder, voxels, companion=True)
    return folder / "v.companion.ome"


def slice_folder(folder, voxels):
    for channel, z in np.ndindex(voxels.shape[:2]):
        (folder / f"v/ch{channel}").mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / f"v/ch{channel}/{z}.tif", voxels[channel, z])
    return folder / "v"


def ozx(folder, voxels):
    with TemporaryDirectory() as scratch:
        shutil.make_archive(folder / "v", "zip", zarr_sharded(Path(scratch), voxels))
    return (folder / "v.zip").rename(folder / "v.ozx")


def zarr_zipped_by_hand(folder, voxels):
    with TemporaryDirectory() as scratch:
        return Path(shutil.make_archive(folder / "v.zarr", "zip", scratch, zarr_04(Path(scratch), voxels).name))


def stack_per_channel(folder, voxels, name="v/scan_ch{}.tif"):
    for number, channel in enumerate(voxels):
        (file := folder / name.format(number)).parent.mkdir(exist_ok=True)
        metadata = {"axes": "ZYX", "spacing": 2, "unit": "um"}
        tifffile.imwrite(file, channel, imagej=True, resolution=(2, 1), metadata=metadata)
    return folder / "v"


WRITERS = [
    *(bdv, bdv_linked, bdv_n5, imaris, n5, n5_channels, zarr_sharded, zarr_04, ozx, zarr_zipped_by_hand),
    *(imagej, imagej_over_4_gb, ome_tiff, ome_tiff_tiled, ome_tiff_parts, ome_tiff_companion, slice_folder),
    stack_per_channel,
]
