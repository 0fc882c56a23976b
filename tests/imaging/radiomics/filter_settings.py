"""The filters behind IBSI 2's reference data, by the name of each test."""

from dataclasses import replace
from functools import cache

from kitsview.imaging.radiomics.filters import Filter


@cache
def map_tests() -> dict[str, tuple[str, Filter]]:
    """Phase 1: each response map's phantom and filter."""
    impulse_laws = Filter("laws", boundary="zero", kernels="E5L5S5")
    laws = Filter("laws", kernels="E3W5R5")
    flat_laws = Filter("laws", 2, kernels="L5S5")
    fine_gabor = Filter("gabor", 2, "zero", sigma_mm=10, wavelength_mm=4, gamma=0.5, angle=60)
    wide_gabor = Filter("gabor", 2, sigma_mm=20, wavelength_mm=8, gamma=2.5, angle=225)
    db2 = Filter("wavelet", boundary="zero", wavelet="db2", bands="LHL")
    coif1 = Filter("wavelet", boundary="periodic", wavelet="coif1", bands="HHL")
    haar = Filter("wavelet", pooling="mean", wavelet="haar", level=2)
    return {
        "1_a_1": ("checkerboard", Filter("mean", boundary="zero", support=15)),
        "1_a_2": ("checkerboard", Filter("mean", boundary="nearest", support=15)),
        "1_a_3": ("checkerboard", Filter("mean", boundary="periodic", support=15)),
        "1_a_4": ("checkerboard", Filter("mean", support=15)),
        "1_b_1": ("impulse", Filter("mean", 2, "zero", support=15)),
        "2_a": ("impulse", Filter("log", boundary="zero", sigma_mm=3)),
        "2_b": ("checkerboard", Filter("log", sigma_mm=5)),
        "2_c": ("checkerboard", Filter("log", 2, sigma_mm=5)),
        "3_a_1": ("impulse", impulse_laws),
        "3_a_2": ("impulse", replace(impulse_laws, pooling="max")),
        "3_a_3": ("impulse", replace(impulse_laws, pooling="max", energy_distance=7)),
        "3_b_1": ("checkerboard", laws),
        "3_b_2": ("checkerboard", replace(laws, pooling="max")),
        "3_b_3": ("checkerboard", replace(laws, pooling="max", energy_distance=7)),
        "3_c_1": ("checkerboard", flat_laws),
        "3_c_2": ("checkerboard", replace(flat_laws, pooling="max")),
        "3_c_3": ("checkerboard", replace(flat_laws, pooling="max", energy_distance=7)),
        "4_a_1": ("impulse", fine_gabor),
        "4_a_2": ("impulse", replace(fine_gabor, dimensions=3, pooling="mean", angle=45)),
        "4_b_1": ("sphere", wide_gabor),
        "4_b_2": ("sphere", replace(wide_gabor, dimensions=3, pooling="mean", angle=22.5)),
        "5_a_1": ("impulse", db2),
        "5_a_2": ("impulse", replace(db2, pooling="mean")),
        "6_a_1": ("sphere", coif1),
        "6_a_2": ("sphere", replace(coif1, pooling="mean")),
        "7_a_1": ("checkerboard", replace(haar, bands="LLL")),
        "7_a_2": ("checkerboard", replace(haar, bands="HHH")),
        "8_a_1": ("checkerboard", Filter("simoncelli", boundary="periodic", level=1)),
        "8_a_2": ("checkerboard", Filter("simoncelli", boundary="periodic", level=2)),
        "8_a_3": ("checkerboard", Filter("simoncelli", boundary="periodic", level=3)),
    }


@cache
def value_tests() -> dict[str, Filter | None]:
    """Phase 2, on the CT phantom: A filters its slices as they are, and B its 1 mm cubes."""
    tests: dict[str, Filter | None] = {}
    for name, n in (("A", 2), ("B", 3)):
        filters = [
            None,
            Filter("mean", n, support=5),
            Filter("log", n, sigma_mm=1.5),
            Filter("laws", n, pooling="max", kernels="L5" + "E5" * (n - 1), energy_distance=7),
            Filter("gabor", n, pooling="mean", sigma_mm=5, wavelength_mm=2, gamma=1.5, angle=22.5),
            Filter("wavelet", n, pooling="mean", wavelet="db3", bands="L" * (n - 1) + "H"),
            Filter("wavelet", n, pooling="mean", wavelet="db3", bands="H" * n, level=2),
            Filter("simoncelli", n, "periodic", level=1),
            Filter("simoncelli", n, "periodic", level=2),
        ]
        tests |= {f"{number}.{name}": spec for number, spec in enumerate(filters, 1)}
    return dict(sorted(tests.items()))
