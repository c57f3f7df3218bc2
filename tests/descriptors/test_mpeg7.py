import json

import numpy as np
import pytest
from PIL import Image

from stbfilter.descriptors import color_structure, edge_histogram, scalable_color
from stbfilter.descriptors.catalog import DESCRIPTION
from stbfilter.descriptors.distance import distances, points_of
from stbfilter.descriptors.metrics import UNITS

MODULES = {
    "scalable_color": scalable_color,
    "color_structure": color_structure,
    "edge_histogram": edge_histogram,
}


@pytest.fixture(scope="module")
def reference(shared_data):
    return json.loads((shared_data / "mpeg7/descriptors.json").read_text())["pictures"]


@pytest.mark.parametrize("name", MODULES)
def test_descriptors_equal_the_reference_softwares(name, reference, shared_data):
    for picture in reference:
        rgb = np.array(Image.open(shared_data / "mpeg7" / picture["file"]).convert("RGB"))
        assert MODULES[name].extract(rgb).tolist() == picture[name], picture["name"]


@pytest.mark.parametrize("name", MODULES)
def test_distances_equal_the_reference_softwares(name, reference, shared_data):
    expected = json.loads((shared_data / "mpeg7/distances.json").read_text())[name]
    descriptions = np.zeros(len(reference), DESCRIPTION)
    descriptions[name] = [picture[name] for picture in reference]
    points = points_of(descriptions)
    found = distances(name, points[:, None], points) / UNITS[name]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


def test_a_black_picture_has_the_documented_values():
    black = np.zeros((72, 128, 3), np.uint8)
    assert scalable_color.extract(black)[:8].tolist() == [-202, 56, 12, 54, -7, 14, 22, 29]
    assert color_structure.extract(black).tolist() == [0] * 56 + [255] + [0] * 7
    assert not edge_histogram.extract(black).any()


def test_color_structure_subsamples_a_large_picture():
    small = np.random.default_rng(0).integers(0, 256, (25, 40, 3), np.uint8)
    small = small.repeat(6, axis=0).repeat(6, axis=1)
    large = np.zeros((301, 481, 3), np.uint8)
    large[:300:2, :480:2] = small
    assert (color_structure.extract(large) == color_structure.extract(small)).all()
