from sklearn.utils.estimator_checks import parametrize_with_checks

from headwise import learning


@parametrize_with_checks(
    [
        learning.PiecewisePCA(n_segments=2),
        learning.PiecewiseLDA(n_segments=2),
        learning.PiecewiseLDA(n_segments=2, discriminant=learning.MFA()),
        learning.NearestCentroids(),
        learning.MFA(),
        learning.LSDA(),
        learning.RelevanceVectorRegressor(),
        learning.TotalVarianceScaler(),
        # One block, because the checks choose the number of features.
        learning.GeneticBlockWeights(n_blocks=1, population=4, generations=1),
    ]
)
def test_estimator_passes_sklearn_checks(estimator, check):
    check(estimator)
