import numpy as np
import pytest

from sac import kernels

SHAPES = [(87, 128), (128, 128), (128, 100), (128, 18), (16, 1), (256, 256), (7, 2048), (2048, 7)]


@pytest.fixture(params=["compiled", "in blocks", "in patches"])
def products(request, monkeypatch):
    """The three products as this processor runs them, and in Python both ways on any."""
    names = "_output_product", "_product", "_gradient_product"
    if request.param != "compiled":
        blocks = request.param == "in blocks"
        monkeypatch.setattr(kernels, "_IN_BLOCKS", blocks)
        monkeypatch.setattr(kernels, "_IN_PATCHES", not blocks)
        for name in (*names, "_block", "_suits_patches"):
            monkeypatch.setattr(kernels, name, getattr(kernels, name).py_func)
        assert (kernels._block(128, 128 * 128) < 128) == blocks
        assert kernels._suits_patches(np.empty((128, 128)), 128 * 128) != blocks
    return [getattr(kernels, name) for name in names]


@pytest.mark.parametrize("rows", [0, 1, 6, 128, 131])
@pytest.mark.parametrize(("inputs", "outputs"), SHAPES)
def test_the_products_agree_with_numpy(products, rows, inputs, outputs):
    rng = np.random.default_rng(0)
    x, weight, d = (
        rng.standard_normal(shape, np.float32)
        for shape in ((rows, inputs), (outputs, inputs), (rows, outputs))
    )
    cases = (x, weight, x @ weight.T), (d, weight, d @ weight), (d, x, d.T @ x)
    for product, (left, right, expected) in zip(products, cases, strict=True):
        out = np.full_like(expected, np.nan)
        product(left, right, out)
        np.testing.assert_allclose(out, expected, atol=1e-3)


@pytest.mark.parametrize("shape", [(8, 8), (9, 15), (128, 87), (100, 128)])
def test_tiles_transpose_a_matrix_whose_sides_they_need_not_divide(shape):
    matrix = np.random.default_rng(0).standard_normal(shape, np.float32)
    np.testing.assert_array_equal(kernels._transposed(matrix), matrix.T)
