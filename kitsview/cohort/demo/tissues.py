"""Attenuation in HU, and how contrast raises it."""

from dataclasses import dataclass

AIR, LUNG, FAT, FLUID = -1000.0, -840.0, -102.0, 10.0
MUSCLE, DISC, MARROW, CORTICAL_BONE = 52.0, 82.0, 160.0, 620.0


@dataclass(frozen=True)
class Enhancement:
    artery: float
    cava: float
    renal_vein: float
    portal_vein: float
    liver: float
    spleen: float
    pancreas: float
    bowel_wall: float
    cortex: float
    medulla: float


CORTICOMEDULLARY = Enhancement(310, 85, 170, 145, 78, 122, 115, 78, 180, 70)
NEPHROGRAPHIC = Enhancement(150, 125, 150, 160, 108, 110, 88, 80, 160, 142)
