"""Raw pixel intensities as a descriptor."""

import numpy as np
from numpy.typing import NDArray

from headwise.descriptors._base import Descriptor, Extractor


class Pixels(Descriptor):
    """The intensities of a crop resized to 32x32 and equalised: 1,024 features, row-major.

    This is the input of the LBIF paper's PCA and LDA baselines, exactly as specified there.

    Parameters
    ----------
    n_jobs : int, default=1
        The number of threads; -1 uses all cores. The result does not depend on it.
    """

    crop_size = 32

    def __init__(self, *, n_jobs: int | None = 1) -> None:
        self.n_jobs = n_jobs

    def _create_extractor(self) -> Extractor:
        return Extractor(self.crop_size**2, _flatten_images)


def _flatten_images(images: NDArray[np.uint8], out: NDArray[np.float32]) -> None:
    out[:] = images.reshape(out.shape)
