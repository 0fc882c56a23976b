"""Runs in a peer's own environment: reads one job a line, and answers with seconds and values."""

import json
import sys
import time
import warnings

import numpy as np


def pictologics_job(image, mask, spacing, resample, spatial, variant):
    """It is given arrays in each layout that it is compiled for, and its best time counts."""
    from pictologics import Image, RadiomicsPipeline

    resampling = {"new_spacing": (resample,) * 3, "round_intensities": True}
    features = {
        "families": ["intensity", "morphology", "texture", "histogram", "ivh"],
        "include_local_intensity": True,
        "include_spatial_intensity": spatial,
    }
    steps = [("resample", resampling)] if resample else []
    steps += [("discretise", {"method": "FBS", "bin_width": 25, "min_val": -1000})]
    steps += [("extract_features", features)]
    pipeline = RadiomicsPipeline(load_standard=False)
    pipeline.add_config("ours", [{"step": step, "params": params} for step, params in steps])
    if variant % 2:
        image, mask, spacing = image.T, mask.T, spacing[::-1]
    arrays = image.astype("f4" if variant % 4 > 1 else "f8", order="C"), mask.copy(order="C")
    images = [Image(array, tuple(spacing), (0.0, 0.0, 0.0)) for array in arrays]
    return lambda: pipeline.run(*images, config_names=["ours"])["ours"].to_dict()


def pyradiomics_job(image, mask, spacing, resample, spatial, variant):
    import SimpleITK as sitk
    from radiomics import featureextractor, setVerbosity

    setVerbosity(50)
    images = [sitk.GetImageFromArray(array.T) for array in (image, mask)]
    for one in images:
        one.SetSpacing(spacing)
    extractor = featureextractor.RadiomicsFeatureExtractor(
        binWidth=25,
        resampledPixelSpacing=[resample] * 3 if resample else None,
        interpolator="sitkLinear",
        additionalInfo=False,
    )
    return lambda: extractor.execute(*images)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    make = {"pictologics": pictologics_job, "pyradiomics": pyradiomics_job}[sys.argv[1]]
    for line in sys.stdin:
        job = json.loads(line)
        arrays = np.load(job.pop("path"))
        run = make(arrays["image"], arrays["mask"], **job)
        times = []
        for _ in range(1 if make is pyradiomics_job else 2):
            start = time.perf_counter()
            values = run()
            times.append(time.perf_counter() - start)
        print(json.dumps([min(times), {k: float(v) for k, v in values.items()}]), flush=True)
