"""The scikit-learn transformer interface that all descriptors share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs, parallel_config
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from headwise.descriptors._crops import Crops, check_crops, preprocess_crops
from headwise.errors import InputError

# Crops per thread task. The size is independent of `n_jobs`, so the result is too.
_CHUNK_SIZE = 64


class Extractor(NamedTuple):
    """A descriptor's array function, bound to validated parameters."""

    n_features: int
    """The length of one feature vector."""
    extract: Callable[[NDArray[np.uint8], NDArray[np.float32]], None]
    """Takes preprocessed crops (n, size, size) and fills an array (n, n_features)."""


class Descriptor(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """Base class of the transformers that map greyscale crops to feature vectors.

    Descriptors are stateless, so `transform`, `get_feature_names_out` and `set_output` work
    without `fit`. Features are named by class and index: `cwgdd0`, `cwgdd1` and so on.
    """

    crop_size: ClassVar[int]
    """The side length, in pixels, that crops are resized to."""

    n_jobs: int | None

    @abstractmethod
    def _create_extractor(self) -> Extractor:
        """Validate the parameters and bind them to the descriptor's array function."""

    @property
    def n_features_out(self) -> int:
        """The length of one crop's feature vector."""
        return self._create_extractor().n_features

    # `ClassNamePrefixFeaturesOutMixin` reads the length under this name.
    _n_features_out = n_features_out

    def fit(self, X: Crops, y: Any = None) -> Self:
        """Validate the parameters and the crops. No state is learned.

        Parameters
        ----------
        X : uint8 array of shape (n, height, width), or list of 2-D uint8 arrays
            Greyscale crops.
        y : ignored

        Returns
        -------
        self

        Raises
        ------
        InputError
            If a parameter or a crop is invalid.
        """
        self._create_extractor()
        _check_n_jobs(self.n_jobs)
        check_crops(X)
        return self

    def fit_transform(self, X: Crops, y: Any = None) -> NDArray[np.float32]:
        """Compute the feature vectors of `X` exactly as `transform` does; `y` is ignored."""
        return self.transform(X)

    def transform(self, X: Crops) -> NDArray[np.float32]:
        """Resize and equalise each crop, and compute its feature vector.

        Parameters
        ----------
        X : uint8 array of shape (n, height, width), or list of 2-D uint8 arrays
            Greyscale crops. Those in a list may differ in size.

        Returns
        -------
        float32 array of shape (n, n_features_out)

        Raises
        ------
        InputError
            If a parameter or a crop is invalid.
        """
        extractor = self._create_extractor()
        n_jobs = _check_n_jobs(self.n_jobs)
        crops = check_crops(X)
        features = np.empty((len(crops), extractor.n_features), np.float32)

        def extract_chunk(start: int) -> None:
            chunk = slice(start, start + _CHUNK_SIZE)
            extractor.extract(preprocess_crops(crops[chunk], self.crop_size), features[chunk])

        chunk_starts = range(0, len(crops), _CHUNK_SIZE)
        if n_jobs == 1 or len(chunk_starts) <= 1:
            for start in chunk_starts:
                extract_chunk(start)
            return features

        # joblib's default process backend would report one job inside a daemon process.
        with parallel_config("threading"):
            n_threads = effective_n_jobs(n_jobs)
        with ThreadPoolExecutor(n_threads) as executor:
            list(executor.map(extract_chunk, chunk_starts))
        return features

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def _check_n_jobs(n_jobs: Any) -> int:
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of threads, or -1 for all cores, got {n_jobs!r}")
    return int(n_jobs)
