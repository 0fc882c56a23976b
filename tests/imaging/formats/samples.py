"""Small images to write, and SimpleITK's view of what was written."""

import numpy as np
import SimpleITK as sitk
from hypothesis import strategies as st
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from scipy.spatial.transform import Rotation

from kitsview.core.errors import InputError
from kitsview.imaging import formats
from kitsview.imaging.labels import Label, LabelSet
from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume

PATIENT = {
    "PatientName": "Zzyzx^Qwerty",
    "PatientID": "MRN90817",
    "PatientBirthDate": "19470312",
    "StudyDate": "20190823",
}
NAMES = LabelSet({1: Label("kidney", "#d08040"), 3: Label("Zyste: groß", "#20c0ff")})

damage = st.lists(st.tuples(st.integers(0, 10**6), st.binary(min_size=1, max_size=4)), max_size=6)


def cube():
    array = np.zeros((10, 10, 10), "uint8")
    array[1:5, 2:6, 3:7] = 1
    return array


def oblique(angles=(10, 20, 30), sizes=(0.7, 0.9, 2.5)):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", angles, degrees=True).as_matrix() * sizes
    affine[:3, 3] = (12, -40, 300)
    return affine


def overlapping(grid):
    """Labels 1 and 3 in `NAMES`, and the voxels of each."""
    arrays = {1: np.zeros(grid.shape, "uint8"), 3: np.zeros(grid.shape, "uint8")}
    arrays[1][1:5, 2:6, 0:2] = 1
    arrays[3][3:8, 4:9, 1:3] = 3
    volume = Volume(arrays[1], grid.affine, labels=NAMES, layers=tuple(arrays.values()))
    return Mask.from_volume(volume), {value: array > 0 for value, array in arrays.items()}


def voxels(mask, value):
    array = np.zeros(mask.grid.shape, "uint8")
    mask.region(value).paint(array, 1)
    return array > 0


def from_itk(image):
    rank = image.GetDimension()
    affine = np.eye(4)
    affine[:rank, :rank] = np.reshape(image.GetDirection(), (rank, rank)) * image.GetSpacing()
    affine[:rank, 3] = image.GetOrigin()
    array = sitk.GetArrayFromImage(image).T
    return Volume(array if rank == 3 else array[..., None], np.diag([-1, -1, 1, 1]) @ affine)


def itk_series(folder):
    return from_itk(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))))


def assert_same(volume, other):
    np.testing.assert_array_equal(volume.array, other.array)
    np.testing.assert_allclose(volume.affine, other.affine, atol=1e-3)


def assert_read_or_refused(path, edits, start=0, stop=None):
    """Overwrite some bytes. Anything but a result or an InputError that names a file fails."""
    original = path.read_bytes()
    data = bytearray(original)
    for place, patch in edits:
        at = start + place % ((stop or len(data)) - start)
        data[at : at + len(patch)] = patch
    path.write_bytes(data)
    try:
        formats.files_of(path)
        for read in (formats.read_volume, formats.read_mask):
            try:
                outcome = read(path).grid.voxel_volume
            except InputError as error:
                outcome = error.path
            assert outcome
    finally:
        path.write_bytes(original)


def item(**values):
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def save(path, syntax=uid.ExplicitVRLittleEndian, **values):
    defaults = {
        "SOPInstanceUID": uid.generate_uid(),
        "StudyInstanceUID": "1.2.3",
        "SeriesInstanceUID": "1.2.3.4",
        "FrameOfReferenceUID": "1.2.3.9",
    }
    dataset = item(**(PATIENT | defaults | values))
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_slice(path, pixels, z, **values):
    defaults = {
        "SOPClassUID": uid.CTImageStorage,
        "Modality": "CT",
        "ImagePositionPatient": [0, 0, z],
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [1, 1],
        "Rows": pixels.shape[-2],
        "Columns": pixels.shape[-1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 8 * pixels.itemsize,
        "BitsStored": 8 * pixels.itemsize,
        "HighBit": 8 * pixels.itemsize - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "PixelData": pixels.tobytes(),
    }
    return save(path, **{k: v for k, v in (defaults | values).items() if v is not None})


def write_series(folder, heights, prefix="s", shape=(11, 9), **values):
    """Each slice is filled with its own height."""
    return [
        write_slice(folder / f"{prefix}{n}.dcm", np.full(shape, z, "int16"), z, **values)
        for n, z in enumerate(heights)
    ]


def square(low, high, z):
    return [[low, low, z], [high, low, z], [high, high, z], [low, high, z]]


def write_rtstruct(path, structures, kind="CLOSED_PLANAR", **more):
    def outline(points):
        return item(ContourGeometricType=kind, ContourData=np.ravel(points).tolist())

    return save(
        path,
        SOPClassUID=uid.RTStructureSetStorage,
        Modality="RTSTRUCT",
        SeriesInstanceUID="1.6",
        StructureSetROISequence=[
            item(ROINumber=n, ROIName=name) for n, name in enumerate(structures, 1)
        ],
        ROIContourSequence=[
            item(ReferencedROINumber=n, ContourSequence=list(map(outline, contours)))
            for n, contours in enumerate(structures.values(), 1)
        ],
        **more,
    )
