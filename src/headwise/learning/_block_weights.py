"""Block weights found by a genetic algorithm (section 2.7 of the CWGDD paper)."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.model_selection import GroupKFold, KFold
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from headwise.checks import check_integer, check_number
from headwise.errors import InputError
from headwise.learning._block_fitness import BlockFitness

_FLOAT_DTYPES = [np.float64, np.float32]
_MUTATION_FRACTION = 1 / 8


class GeneticBlockWeights(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Multiply each block of a descriptor by a weight that a genetic algorithm optimises.

    An implementation of the CWGDD paper's BIF-GA. The fitness is the product of three hit rates
    after PCA: nearest neighbour, nearest centroid, and LDA with nearest centroid. It is computed by
    cross-validation within the data passed to `fit`, so fit one instance per angle and outer fold.

    Parameters
    ----------
    n_blocks : int, default=16
        The number of equal, consecutive blocks in a feature vector: `grid * grid` for `CWGDD`.
    population : int, default=20
        The number of individuals per generation.
    generations : int, default=100
    shrinkage : float, default=0.0
        How far to move the best weights towards uniform weights, from 0 (the paper) to 1. With few
        subjects the search overfits, and 0.75 generalises better.
    n_splits : int, default=3
        The number of inner cross-validation folds.
    n_components : int, default=100
        The number of principal components in the fitness function.
    n_centroids : int, default=10
        The number of centroids per class in the fitness function.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    weights_ : ndarray of shape (n_blocks,)
        Normalised to a mean square of 1, so that an SVM's cost parameter keeps its scale. As a
        list, they are valid as `CWGDD`'s `block_weights`.
    fitness_ : float
        The fitness of the weights before shrinkage. It was maximised, so it is biased upwards.
    equal_fitness_ : float
        The fitness of uniform weights.

    Notes
    -----
    Details that the paper leaves unspecified, and differences from it:

    - The paper computes the fitness on its test subjects. This never uses the test fold.
    - Genes range from 0 to 1, and the initial population includes uniform weights. Selection is by
      tournaments of three, crossover is uniform, mutation resamples an eighth of the genes, and the
      best two individuals survive.
    - The inner folds share one approximate PCA.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        n_blocks: int = 16,
        *,
        population: int = 20,
        generations: int = 100,
        shrinkage: float = 0.0,
        n_splits: int = 3,
        n_components: int = 100,
        n_centroids: int = 10,
        random_state: Any = None,
    ) -> None:
        self.n_blocks = n_blocks
        self.population = population
        self.generations = generations
        self.shrinkage = shrinkage
        self.n_splits = n_splits
        self.n_components = n_components
        self.n_centroids = n_centroids
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Search for the block weights.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)
        y : array_like of shape (n_samples,)
            Class labels.
        groups : array_like of shape (n_samples,), optional
            Each sample's subject. Without it the inner folds are random, and the weights may learn
            to identify subjects instead of poses.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If a parameter or `groups` is invalid.
        """
        n_blocks = check_integer("n_blocks", self.n_blocks, 1)
        population = check_integer("population", self.population, 4)
        generations = check_integer("generations", self.generations, 1)
        shrinkage = check_number("shrinkage", self.shrinkage, 0, 1)
        vectors, targets = validate_data(self, X, y, dtype=_FLOAT_DTYPES, ensure_min_samples=2)
        check_classification_targets(targets)
        if vectors.shape[1] % n_blocks:
            raise InputError(
                f"n_blocks must divide n_features = {vectors.shape[1]}, got {n_blocks}"
            )
        rng = check_random_state(self.random_state)
        fitness = BlockFitness(
            vectors,
            np.unique(targets, return_inverse=True)[1],
            self._create_splits(vectors, groups, rng),
            n_blocks=n_blocks,
            n_components=check_integer("n_components", self.n_components, 1),
            n_centroids=check_integer("n_centroids", self.n_centroids, 1),
            rng=rng,
        )
        best_weights, self.fitness_ = run_genetic_algorithm(
            fitness, n_blocks, population, generations, rng
        )
        self.weights_ = shrink_weights(best_weights, shrinkage)
        self.equal_fitness_ = fitness(np.ones(n_blocks))
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.floating]:
        """Multiply each block of features by its weight.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        check_is_fitted(self)
        vectors = validate_data(self, X, dtype=_FLOAT_DTYPES, reset=False)
        return weigh_blocks(vectors, self.weights_)

    def _create_splits(self, vectors: np.ndarray, groups: ArrayLike | None, rng: Any) -> Any:
        n_splits = check_integer("n_splits", self.n_splits, 2, len(vectors))
        if groups is None:
            return KFold(n_splits, shuffle=True, random_state=rng).split(vectors)
        group_ids = np.asarray(groups)
        if group_ids.shape != (len(vectors),):
            raise InputError(f"groups must have shape ({len(vectors)},), got {group_ids.shape}")
        if (n_groups := len(np.unique(group_ids))) < n_splits:
            raise InputError(f"n_splits={n_splits} needs as many groups, got {n_groups}")
        return GroupKFold(n_splits).split(vectors, groups=group_ids)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def weigh_blocks(vectors: np.ndarray, weights: NDArray[np.float64]) -> NDArray[np.floating]:
    """Multiply equal, consecutive blocks of features by their weights.

    Parameters
    ----------
    vectors : ndarray of shape (n_samples, n_features)
    weights : ndarray of shape (n_blocks,)
        `n_blocks` must divide `n_features`.

    Returns
    -------
    ndarray of shape (n_samples, n_features)
    """
    return vectors * weights.repeat(vectors.shape[1] // len(weights)).astype(vectors.dtype)


def shrink_weights(weights: NDArray[np.float64], shrinkage: float) -> NDArray[np.float64]:
    """Interpolate between `weights` and uniform weights.

    Parameters
    ----------
    weights : ndarray of shape (n_blocks,)
    shrinkage : float
        From 0, which only normalises `weights`, to 1, which gives uniform weights.

    Returns
    -------
    ndarray of shape (n_blocks,)
        Normalised to a mean square of 1.
    """
    shrunk = (1 - shrinkage) * weights / np.sqrt(np.mean(weights**2)) + shrinkage
    return shrunk / np.sqrt(np.mean(shrunk**2))


def run_genetic_algorithm(
    fitness: Callable[[np.ndarray], float],
    n_genes: int,
    population: int,
    generations: int,
    rng: np.random.RandomState,
) -> tuple[NDArray[np.float64], float]:
    """Maximise `fitness` over genes from 0 to 1, and return the best genes and their fitness."""
    import pygad  # Slow to import, and needed only for the search.

    initial_population = rng.uniform(size=(population, n_genes))
    initial_population[0] = 0.5
    search = pygad.GA(
        fitness_func=lambda _search, genes, _index: fitness(genes),
        initial_population=initial_population,
        num_generations=generations,
        num_parents_mating=population,
        parent_selection_type="tournament",
        K_tournament=3,
        keep_elitism=2,
        crossover_type="uniform",
        mutation_num_genes=max(round(_MUTATION_FRACTION * n_genes), 1),
        mutation_by_replacement=True,
        random_mutation_min_val=0.0,
        random_mutation_max_val=1.0,
        random_seed=int(rng.randint(2**31 - 1)),
    )
    search.run()
    genes, best_fitness, _ = search.best_solution(search.last_generation_fitness)
    return np.array(genes, np.float64), float(best_fitness)
