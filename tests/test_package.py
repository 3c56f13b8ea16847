"""The public names of the package, including every name in the manual of a release."""

import inspect
import pkgutil

import pytest

import headwise

# Programs that follow a released manual must keep working: add to these tables, never remove.
RELEASED_NAMES = {
    "headwise": """
        BatchError Estimator Frame Heads HeadwiseError InputError MediaError ModelError Tracker
        UsageError analyze estimate evaluate read_table to_dataframe train
    """,
    "headwise.analysis": "AnalysisConfig AnalysisResult analyze",
    "headwise.datasets": """
        LabelledHeads load_300wlp load_aflw2000 load_biwi load_cas_peal load_database
        load_multi_pie load_ncku load_pointing04 pictures_of
    """,
    "headwise.descriptors": """
        BIF COG CWGDD CovGa GaFour HOG IALDQP LBIF LGBP Pixels WLD make_fisherfaces make_gfff
        make_lbif_c2 make_sbif make_shog make_slbif make_slgbp with_lda with_pca
    """,
    "headwise.errors": "BatchError HeadwiseError InputError MediaError ModelError",
    "headwise.experiments.papers": "reproduce",
    "headwise.export.drawing": "draw_heads",
    "headwise.geometry": """
        angles_from_300wlp angles_from_quaternions angles_to_matrices angles_to_quaternions
        geodesic_degrees
    """,
    "headwise.learning": """
        GeneticBlockWeights LSDA MFA NearestCentroids PiecewiseLDA PiecewisePCA
        RelevanceVectorRegressor TotalVarianceScaler make_cwgdd_classifiers make_forest
        make_linear_svm make_nearest_neighbour make_rbf_svm make_svr shrink_weights
    """,
}
RELEASED_ATTRIBUTES = {
    "headwise:Estimator": "estimate",
    "headwise:Frame": "source index time_s heads",
    "headwise:Heads": """
        xywh score yaw pitch roll angles uncertainty track_id position rotation ros_quaternion
        largest
    """,
    "headwise:Tracker": "update reset",
    "headwise.analysis:AnalysisResult": "poses events summary save create_figure render_report",
    "headwise.datasets:LabelledHeads": """
        paths frame xywh angles yaw pitch roll subject name skipped scored_in_300wlp
    """,
    "headwise.descriptors:CWGDD": "n_features_out",
}
RELEASED_PARAMETERS = {
    "headwise:Estimator": "model detector threads min_face fov zero",
    "headwise:Estimator.estimate": "image boxes",
    "headwise:Tracker": "estimator smooth",
    "headwise:Tracker.update": "image time_s",
    "headwise:analyze": "table people targets neutral",
    "headwise:estimate": """
        source model detector threads smooth min_face fov zero start end stride overlay jobs cluster
    """,
    "headwise:evaluate": "model boxes",
    "headwise:train": "method",
    "headwise.datasets:load_cas_peal": "flip_yaw",
    "headwise.datasets:load_multi_pie": "flip_yaw",
    "headwise.datasets:load_ncku": "flip_yaw",
    "headwise.descriptors:CWGDD": "grid block_weights n_jobs",
    "headwise.descriptors:with_lda": "descriptor",
    "headwise.descriptors:with_pca": "descriptor",
    "headwise.experiments.papers:reproduce": "paper heads folder",
    "headwise.export.drawing:draw_heads": "image heads",
    "headwise.learning:GeneticBlockWeights": "n_blocks shrinkage random_state",
    "headwise.learning:GeneticBlockWeights.fit": "groups",
    "headwise.learning:NearestCentroids": "random_state",
    "headwise.learning:PiecewiseLDA": "discriminant",
    "headwise.learning:RelevanceVectorRegressor.predict": "return_std",
}
PUBLIC_CALLABLES = [name for name in headwise.__all__ if not name.endswith(("Error", "__"))]


@pytest.mark.parametrize("module_name", RELEASED_NAMES)
def test_released_names_are_importable(module_name):
    module = pkgutil.resolve_name(module_name)
    assert [name for name in RELEASED_NAMES[module_name].split() if not hasattr(module, name)] == []


@pytest.mark.parametrize("class_name", RELEASED_ATTRIBUTES)
def test_released_attributes_exist(class_name):
    cls = pkgutil.resolve_name(class_name)
    attributes = {*dir(cls), *inspect.get_annotations(cls)}
    assert set(RELEASED_ATTRIBUTES[class_name].split()) <= attributes


@pytest.mark.parametrize("callable_name", RELEASED_PARAMETERS)
def test_released_parameters_exist(callable_name):
    parameters = inspect.signature(pkgutil.resolve_name(callable_name)).parameters
    assert set(RELEASED_PARAMETERS[callable_name].split()) <= set(parameters)


@pytest.mark.parametrize("name", PUBLIC_CALLABLES)
def test_public_signatures_can_be_inspected(name):
    # Editors and `mock.create_autospec` call `signature`, which evaluates the annotations.
    assert inspect.signature(getattr(headwise, name)).parameters
