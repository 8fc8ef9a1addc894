import pytest

from examples import autoencoder, graph_classification, point_clouds, segmentation


def test_point_clouds_follow_rings_and_moons():
    assert point_clouds.run() > 0.95


def test_segments_match_the_picture():
    assert segmentation.run()[0] > 0.85


@pytest.mark.parametrize("shape", [autoencoder.ring, autoencoder.grid])
def test_the_autoencoder_rebuilds_the_coordinates(shape):
    assert autoencoder.run(*shape()) < 0.01


def test_unseen_graphs_are_classified():
    assert graph_classification.run() > 0.9
