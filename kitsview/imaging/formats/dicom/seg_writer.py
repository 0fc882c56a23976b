"""Writes a binary DICOM-SEG that refers to its source series."""

from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import config, dcmread, uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.tag import Tag
from pydicom.valuerep import format_number_as_ds

from kitsview.core.errors import InputError
from kitsview.core.version import __version__
from kitsview.imaging.formats import colours
from kitsview.imaging.formats.dicom import elements, planes
from kitsview.imaging.formats.dicom.instance import Frame
from kitsview.imaging.formats.dicom.lattice import moved_exactly
from kitsview.imaging.formats.dicom.seg import VALUE_DESCRIPTION
from kitsview.imaging.formats.dicom.stack import Stack
from kitsview.imaging.formats.layers import overlap
from kitsview.imaging.grid import Grid
from kitsview.imaging.labels import Label
from kitsview.imaging.mask import Mask
from kitsview.imaging.region import Region

# An archive files the SEG under the source's patient and study, so these must be the source's.
_INHERITED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyInstanceUID"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
    *("FrameOfReferenceUID", "PositionReferenceIndicator"),
)
_INHERITED_IF_PRESENT = ("IssuerOfPatientID", "PatientIdentityRemoved", "DeidentificationMethod")
_NEEDED = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID", "SOPInstanceUID")
_ORGAN = ("123037004", "SCT", "Anatomical Structure")
_LESION = ("49755003", "SCT", "Morphologically Altered Structure")
_TISSUE = ("85756007", "SCT", "Tissue")
_CATEGORY_AND_TYPE = {
    "kidney": (_ORGAN, ("64033007", "SCT", "Kidney")),
    "tumor": (_LESION, ("108369006", "SCT", "Neoplasm")),
    "cyst": (_LESION, ("367643001", "SCT", "Cyst")),
}
_SEGMENTATION = ("113076", "DCM", "Segmentation")
_SOURCE_IMAGE = ("121322", "DCM", "Source image for image processing operation")
_LONGEST_LABEL_BYTES = 64
_OTHER_FORMAT = "Save it as .seg.nrrd or NIfTI."


def write_seg(mask: Mask, source: Stack, grid: Grid, path: Path) -> None:
    if not all(elements.code(source.first.dataset, keyword) for keyword in _NEEDED):
        raise InputError("Its DICOM series lacks the UIDs that a SEG refers to.", _OTHER_FORMAT)
    placed = moved_exactly(mask, grid) if source.frames[0].is_placed else None
    if placed is None:
        raise InputError(
            f"The mask's voxels ({mask.grid}) are not voxels of its DICOM series ({grid}).",
            "Give the series that it was drawn on, or save it as .seg.nrrd or NIfTI.",
        )
    values = list(placed.regions) or [1]
    # Only slices that hold something are stored, but a SEG needs at least one.
    stored = [
        (number, k)
        for number, value in enumerate(values, 1)
        for k in np.unique(placed.region(value).runs[:, 3]).tolist()
    ] or [(1, 0)]
    with elements.parsing("source series' header"), config.disable_value_validation():
        seg = _header(source, grid)
        seg.SegmentsOverlap = "YES" if overlap(placed.regions.values()) else "NO"
        seg.SegmentSequence = [_segment(n, v, mask.labels[v]) for n, v in enumerate(values, 1)]
        seg.NumberOfFrames = len(stored)
        seg.PerFrameFunctionalGroupsSequence = [_groups(n, k, source.frames[k]) for n, k in stored]
        seg.add_new(
            "PixelData", "OB", _bits([(placed.region(values[n - 1]), k) for n, k in stored])
        )
        seg.save_as(path, enforce_file_format=True)


def _item(**values: Any) -> Dataset:
    item = Dataset()
    for keyword, value in values.items():
        setattr(item, keyword, value)
    return item


def _coded(code: tuple[str, str, str]) -> list[Dataset]:
    return [_item(CodeValue=code[0], CodingSchemeDesignator=code[1], CodeMeaning=code[2])]


def _decimals(values: Any) -> list[str]:
    return [format_number_as_ds(float(value)) for value in values]


def _reference(frame: Frame) -> Dataset:
    dataset = frame.instance.dataset
    return _item(
        ReferencedSOPClassUID=elements.code(dataset, "SOPClassUID"),
        ReferencedSOPInstanceUID=elements.code(dataset, "SOPInstanceUID"),
    )


def _header(source: Stack, grid: Grid) -> Dataset:
    first, now, dimensions = source.frames[0], datetime.now(), uid.generate_uid(None)
    depth = grid.voxel_volume / first.spacing[0] / first.spacing[1]
    measures = _item(
        PixelSpacing=_decimals(first.spacing),
        SliceThickness=f"{depth:.9g}",
        SpacingBetweenSlices=f"{depth:.9g}",
    )
    orientation = _item(ImageOrientationPatient=_decimals(planes.directions_of(first)[:2].ravel()))
    instances = {frame.instance: frame for frame in source.frames}.values()
    seg = _item(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=uid.SegmentationStorage,
        SOPInstanceUID=uid.generate_uid(None),
        SeriesInstanceUID=uid.generate_uid(None),
        Modality="SEG",
        SeriesNumber=1000,
        SeriesDescription="Segmentation",
        InstanceNumber=1,
        Manufacturer="kitsview",
        ManufacturerModelName="kitsview",
        DeviceSerialNumber="0",
        SoftwareVersions=__version__,
        ContentDate=f"{now:%Y%m%d}",
        ContentTime=f"{now:%H%M%S}",
        ContentLabel="SEGMENTATION",
        ContentDescription="",
        ContentCreatorName="",
        ImageType=["DERIVED", "PRIMARY"],
        SegmentationType="BINARY",
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        Rows=first.pixels.shape[0],
        Columns=first.pixels.shape[1],
        BitsAllocated=1,
        BitsStored=1,
        HighBit=0,
        PixelRepresentation=0,
        LossyImageCompression=elements.code(source.first.dataset, "LossyImageCompression") or "00",
        ReferencedSeriesSequence=[
            _item(
                SeriesInstanceUID=source.first.series_uid,
                ReferencedInstanceSequence=[_reference(frame) for frame in instances],
            )
        ],
        SharedFunctionalGroupsSequence=[
            _item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])
        ],
        DimensionOrganizationSequence=[_item(DimensionOrganizationUID=dimensions)],
        DimensionIndexSequence=[
            _item(
                DimensionOrganizationUID=dimensions,
                DimensionIndexPointer=Tag(index),
                FunctionalGroupPointer=Tag(group),
            )
            for index, group in (
                ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
                ("ImagePositionPatient", "PlanePositionSequence"),
            )
        ],
    )
    original = dcmread(source.first.path, stop_before_pixels=True, force=True)
    for keyword in (*_INHERITED, *(name for name in _INHERITED_IF_PRESENT if name in original)):
        value = original.get(keyword) or ""
        setattr(seg, keyword, str(value) if keyword.endswith("Name") else value)
    seg.file_meta = FileMetaDataset()
    seg.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return seg


def _segment(number: int, value: int, label: Label) -> Dataset:
    category, kind = _CATEGORY_AND_TYPE.get(label.key, (_TISSUE, _TISSUE))
    name = " ".join(label.name.replace("\\", "/").split()).encode()[:_LONGEST_LABEL_BYTES]
    return _item(
        SegmentNumber=number,
        SegmentLabel=name.decode(errors="ignore"),
        SegmentDescription=f"{VALUE_DESCRIPTION}{value}",
        SegmentAlgorithmType="SEMIAUTOMATIC",
        SegmentAlgorithmName="kitsview",
        SegmentedPropertyCategoryCodeSequence=_coded(category),
        SegmentedPropertyTypeCodeSequence=_coded(kind),
        RecommendedDisplayCIELabValue=colours.to_cielab(colours.of_label(label, value)),
    )


def _groups(number: int, k: int, frame: Frame) -> Dataset:
    source = _reference(frame)
    source.PurposeOfReferenceCodeSequence = _coded(_SOURCE_IMAGE)
    source.SpatialLocationsPreserved = "YES"
    if frame.groups:
        source.ReferencedFrameNumber = frame.index + 1
    derivation = _item(SourceImageSequence=[source], DerivationCodeSequence=_coded(_SEGMENTATION))
    return _item(
        DerivationImageSequence=[derivation],
        FrameContentSequence=[_item(DimensionIndexValues=[number, k + 1])],
        PlanePositionSequence=[_item(ImagePositionPatient=_decimals(frame.position))],
        SegmentIdentificationSequence=[_item(ReferencedSegmentNumber=number)],
    )


def _bits(frames: list[tuple[Region, int]]) -> bytes:
    """Frames are not padded, so eight at a time end on a whole byte."""
    columns, rows, _ = frames[0][0].grid.shape
    packed = bytearray()
    for first in range(0, len(frames), 8):
        batch = frames[first : first + 8]
        block = np.zeros((columns, rows, len(batch)), np.uint8, order="F")
        for n, (region, k) in enumerate(batch):
            runs = region.runs[region.runs[:, 3] == k]
            Region(region.grid, runs).paint(block, 1, (0, 0, k - n))
        packed += np.packbits(block.ravel(order="F"), bitorder="little").tobytes()
    return bytes(packed) + bytes(len(packed) % 2)
