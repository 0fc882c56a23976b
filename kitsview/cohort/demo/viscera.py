"""The organs and vessels around the kidneys, in the standard anatomy's millimetres."""

import numpy as np

from kitsview.cohort.demo.canvas import Canvas, Field, Point, blend, carve, cover
from kitsview.cohort.demo.tissues import AIR, FAT, FLUID, Enhancement
from kitsview.cohort.demo.trunk import inside_cavity, spine_curve

_COLON = [
    (-96, -14, -135),
    (-108, -8, -85),
    (-100, -28, -42),
    (-62, -54, -26),
    (-10, -62, -42),
    (48, -58, -14),
    (92, -38, 34),
    (114, -6, 22),
    (118, 12, -40),
    (110, 8, -135),
]
_DUODENUM = [(-12, -48, 58), (-46, -26, 34), (-48, -14, -8), (-20, -24, -32), (24, -20, -18)]
_PANCREAS = [(-26, -26, 4), (-16, -36, 32), (16, -34, 44), (52, -12, 52), (84, 14, 62)]
_PORTAL_VEIN = [(-4, -40, -50), (-6, -32, 16), (-26, -22, 54), (-52, -6, 74)]
_MESENTERIC_ARTERY = [(8, 4, 34), (9, -18, 26), (10, -32, -6), (6, -40, -70)]


def paint_viscera(canvas: Canvas, contrast: Enhancement, rng: np.random.Generator) -> None:
    _paint_small_bowel(canvas, contrast, rng)
    _paint_colon(canvas, contrast, rng)
    patch, wall = canvas.tube(_curve(_DUODENUM, rng, 2), 10)
    patch.paint(wall, contrast.bowel_wall - 45 * cover(wall + 4, 3))
    patch, gland = canvas.tube(_curve(_PANCREAS, rng, 2), 11)
    grain = patch.texture(4)
    patch.paint(gland + 0.9 * grain + patch.x / 30, contrast.pancreas - 10 * grain)
    _paint_stomach(canvas, contrast, rng)
    _paint_spleen(canvas, contrast, rng)
    _paint_liver(canvas, contrast, rng)
    _paint_vessel(canvas, _curve(_PORTAL_VEIN, rng, 1.5), 5.5, contrast.portal_vein)
    _paint_vessel(canvas, _curve(_MESENTERIC_ARTERY, rng, 1), 3.2, contrast.artery)


def paint_great_vessels(canvas: Canvas, contrast: Enhancement, hila: list[Field]) -> None:
    """The aorta and the cava, and their branches to each hilum."""
    for hilum in hila:
        x, y, z = hilum
        vein = [(-22, 0, z + 10), (x / 2, y - 22, z + 4), (x, y - 4, z)]
        if x > 0:  # the left vein crosses in front of the aorta
            vein[1:2] = [(6, -14, z + 8), (0.6 * x, y - 25, z + 4)]
        artery = [(8, 4, z + 14), (0.45 * x, 11, z + 10), (x, y + 2, z + 4)]
        _paint_vessel(canvas, _smooth(vein), 4.2, contrast.renal_vein)
        _paint_vessel(canvas, _smooth(artery), 2.6, contrast.artery)
    patch = canvas.between((-42, -22, -200), (26, 30, 200))
    y = patch.y - spine_curve(patch.z)
    cava = np.hypot(0.8 * (patch.x + 23), y + 1 + np.maximum(patch.z - 30, 0) / 6) - 9.5
    from_kidneys = 0.5 * (contrast.renal_vein - contrast.cava) * (1 + np.tanh(patch.z / 20)) / 2
    patch.paint(cava, contrast.cava + from_kidneys)
    aorta = np.hypot(patch.x - 8 - patch.z / 40, y - 1) - 9.5 - patch.z / 80
    patch.paint(aorta - 1, 45.0)
    patch.paint(aorta, contrast.artery)


def _paint_vessel(canvas: Canvas, path: Field, radius: float, value: float) -> None:
    patch, distance = canvas.tube(path, radius)
    patch.paint(distance, value, 2.2)


def _smooth(points: list[tuple] | Field, rounds: int = 1) -> Field:
    """Rounds off a path by cutting its corners (Chaikin's method)."""
    path = np.asarray(points, float)
    for _ in range(rounds):
        cuts = np.stack([0.75 * path[:-1] + 0.25 * path[1:], 0.25 * path[:-1] + 0.75 * path[1:]], 1)
        path = np.vstack([path[:1], cuts.reshape(-1, 3)[1:-1], path[-1:]])
    return path


def _curve(points: list[tuple], rng: np.random.Generator, variation_mm: float) -> Field:
    return _smooth(points + rng.normal(0, variation_mm, (len(points), 3)))


def _varied(point: Point, rng: np.random.Generator, variation_mm: float = 3) -> Field:
    return rng.normal(point, variation_mm)


def _paint_small_bowel(canvas: Canvas, contrast: Enhancement, rng: np.random.Generator) -> None:
    """Short loops on a loose lattice, each fed by a mesenteric vessel."""
    places = [
        (x, y, z) for z in (-104, -66) for x, y in ((-56, -38), (-6, -52), (46, -44), (80, -14))
    ]
    places += [(50, -24, -30), (84, -18, -22), (52, -30, 8), (78, -14, 16), (30, -8, -92)]
    loops = []
    for place in places:
        centre = _varied(place, rng, 4)
        plane = np.linalg.qr(rng.normal(size=(3, 3)))[0]
        turn = np.linspace(0, rng.uniform(4, 6), 8)
        coil = np.column_stack([19 * np.cos(turn), 19 * np.sin(turn), 4.5 * (turn - 2.5)])
        loops.append(centre + coil @ plane * (1.1, 0.75, 1))
        root = np.array([8, -32, centre[2] + 28])
        feeder = [root, _varied((root + centre) / 2, rng, 6), centre]
        _paint_vessel(canvas, np.array(feeder), 1.3, contrast.portal_vein)
    for end in _COLON:
        start = np.array([0.45 * end[0], -28, 0.6 * end[2]])
        branch = [start, _varied((start + end) / 2, rng, 7), end]
        _paint_vessel(canvas, np.array(branch), 1.0, contrast.cava)
    for loop in loops:
        patch, wall = canvas.tube(loop, rng.uniform(8, 10.5))
        grain = patch.texture(6)
        wall += 0.6 * grain
        patch.paint(wall - 1.3, FAT)
        patch.paint(wall, contrast.bowel_wall + 7 * grain - 48 * cover(wall + 4, 3))
        if rng.random() < 0.4:
            patch.paint(np.maximum(wall + 2.5, patch.y - float(loop[:, 1].min()) + 1), AIR, 3)


def _paint_colon(canvas: Canvas, contrast: Enhancement, rng: np.random.Generator) -> None:
    path = _curve(_COLON, rng, 3)
    for stretch, radius in ((path[:5], 20), (path[4:10], 16), (path[9:14], 15), (path[13:], 12)):
        patch, wall = canvas.tube(stretch, radius + 1.5)
        wall += 3.5 - 3.5 * np.abs(np.sin((patch.z + 0.8 * patch.x) / 7))  # haustra
        grain = patch.texture(3.6)
        patch.paint(wall, 0.6 * contrast.bowel_wall)
        patch.paint(wall + 2.2, np.minimum(30 - 230 * (grain - 0.1), 30 - 12 * grain))


def _paint_stomach(canvas: Canvas, contrast: Enhancement, rng: np.random.Generator) -> None:
    fundus, antrum = _varied((58, 4, 110), rng), _varied((22, -54, 66), rng)
    patch = canvas.between((-24, -84, 38), (110, 58, 200))
    wall = blend(patch.ellipsoid(fundus, (36, 46, 42)), patch.ellipsoid(antrum, (36, 17, 20)), 26)
    patch.paint(wall - 2, FAT)
    patch.paint(wall, contrast.bowel_wall)
    lumen = wall + 5 + 0.9 * patch.texture(6)
    patch.paint(lumen, FLUID + 8)
    patch.paint(np.maximum(lumen, patch.y + rng.uniform(42, 56)), AIR, 3)


def _paint_spleen(canvas: Canvas, contrast: Enhancement, rng: np.random.Generator) -> None:
    centre = _varied((106, 42, 76), rng)
    patch = canvas.around(centre, (48, 52, 62))
    bulk = carve(
        patch.ellipsoid(centre, (42, 48, 58)), patch.ellipsoid((70, 14, 66), (34, 36, 70)), 9
    )
    spleen = -blend(-bulk, inside_cavity(patch) - 2, 8)
    patch.paint(spleen - 2, FAT)
    mottling = max(contrast.spleen - contrast.liver, 0) / 5
    patch.paint(spleen, contrast.spleen + mottling * patch.texture(8))


def _paint_liver(canvas: Canvas, contrast: Enhancement, rng: np.random.Generator) -> None:
    right, left, tip = (_varied(own, rng) for own in ((-92, 2, 92), (-24, -58, 112), (-126, 4, 30)))
    tissue = contrast.liver + rng.normal(0, 5)
    for patch in canvas.between((-144, -90, -42), (56, 86, 200)).slabs():
        lobes = blend(patch.ellipsoid(right, (66, 92, 82)), patch.ellipsoid(tip, (24, 46, 60)), 22)
        lobes = blend(lobes, patch.ellipsoid(left, (72, 32, 42)), 22)
        liver = carve(lobes, inside_cavity(patch) - 1.5, 8)
        patch.paint(liver - 2.5, FAT)
        patch.paint(liver, tissue)
    porta = np.array(_PORTAL_VEIN[-1], float)
    for end in ((-112, 34, 84), (-108, -34, 96), (-116, 6, 40), (-84, 52, 118), (-18, -56, 108)):
        fork = _varied((porta + end) / 2, rng, 5)
        _paint_vessel(canvas, np.array([porta, fork]), 3.2, contrast.portal_vein)
        for _ in range(2):
            twig = np.array([fork, _varied(end, rng, 6)])
            _paint_vessel(canvas, twig, 1.5, contrast.portal_vein)
    centre = _varied((-66, -46, 22), rng)
    patch = canvas.around(centre, 32)
    x, y, z = patch.offsets(centre)
    gallbladder = np.sqrt((x - 0.3 * y) ** 2 + (0.6 * y) ** 2 + (z - 0.4 * y) ** 2) - 15
    patch.paint(gallbladder, contrast.liver - 15)
    patch.paint(gallbladder + 1.6, FLUID + 4)
