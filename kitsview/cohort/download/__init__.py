"""Downloads of the KiTS releases: make a plan, show it, then carry it out."""

from kitsview.cohort.download.job import Report, download, fetch_image
from kitsview.cohort.download.plan import Plan, plan_download
from kitsview.cohort.download.releases import RELEASES, Release, RemoteFile, image_file

__all__ = [
    "RELEASES",
    "Plan",
    "Release",
    "RemoteFile",
    "Report",
    "download",
    "fetch_image",
    "image_file",
    "plan_download",
]
