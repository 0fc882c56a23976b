"""Small masks, and strategies that make them, for the tests of any package."""

import itertools

import nibabel as nib
import numpy as np
from hypothesis import strategies as st
from scipy import ndimage

from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume

KITS_AFFINE = np.array([[0, 0, -0.8, 0], [0, -0.8, 0, 0], [-5, 0, 0, 0], [0, 0, 0, 1.0]])


def cube(shape=(10, 10, 10)):
    """64 voxels of label 1."""
    array = np.zeros(shape, np.uint8)
    array[1:5, 2:6, 3:7] = 1
    return array


def diagonal(spacing):
    return np.diag([*spacing, 1.0])


def mask_of(array, affine=None):
    return Mask.from_volume(Volume(array, np.eye(4) if affine is None else affine))


def region_of(array, affine=None):
    return mask_of(array, affine).region(1)


def dense(region):
    array = np.zeros(region.grid.shape, np.uint8)
    region.paint(array, 1)
    return array.astype(bool)


def save(path, array, affine=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(array, np.eye(4) if affine is None else affine), path)
    return path


def reoriented(array, affine, order, flips):
    """The same image in the patient, stored with other axes."""
    image = nib.Nifti1Image(array.astype(np.uint8), affine)
    orientation = np.column_stack([order, flips])
    moved = affine @ nib.orientations.inv_ornt_aff(orientation, array.shape)
    return nib.orientations.apply_orientation(np.asarray(image.dataobj), orientation), moved


def border_points(array, affine):
    border = array & ~ndimage.binary_erosion(array)
    return nib.affines.apply_affine(affine, np.argwhere(border))


@st.composite
def blobs(draw, shape=None):
    """From smooth lumps to salt and pepper; never empty. Rows may span several words."""
    shape = shape or draw(shapes)
    noise = np.random.default_rng(draw(st.integers(0, 10**6))).normal(size=shape)
    field = ndimage.gaussian_filter(noise, draw(st.sampled_from([0, 1, 2])))
    return field >= np.quantile(field, draw(st.sampled_from([0.05, 0.5, 0.9, 0.995])))


shapes = st.tuples(st.sampled_from([1, 7, 64, 70]), st.integers(1, 30), st.integers(1, 9))
spacings = st.tuples(*[st.sampled_from([0.5, 0.75, 1.0, 5.0])] * 3)
orientations = st.tuples(
    st.permutations(range(3)), st.sampled_from(list(itertools.product((1, -1), repeat=3)))
)


@st.composite
def affines(draw):
    """Anisotropic and off the origin; sometimes rotated, sometimes sheared by gantry tilt."""
    affine = diagonal(draw(spacings))
    affine[1, 2] = affine[2, 2] * draw(st.sampled_from([0, 0, 0.36]))
    rotation = nib.eulerangles.euler2mat(z=draw(st.sampled_from([0, 0.3])))
    return nib.affines.from_matvec(rotation @ affine[:3, :3], (-101.3, 17.9, 250.1))
