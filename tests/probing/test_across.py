import numpy as np
import pytest
from probing import synthetic

from darapti.probing import across
from darapti.probing.contrasts import Design
from darapti.probing.folds import Folds
from darapti.probing.search import Place

PLACE = Place("blocks.0.hook_resid_post", "answer")


class Turned(synthetic.Store):
    """The same signal, along another axis."""

    def read(self, name, ids):
        return np.roll(super().read(name, ids), 1, axis=1)


@pytest.mark.parametrize(("other", "same"), [(synthetic.Store, True), (Turned, False)])
def test_one_direction_is_told_from_two(other, same):
    table = synthetic.table()
    design, signal = Design.of("existence", table), table.kind == "right"
    stores = synthetic.Store(table, signal, 0), other(table, signal, 1)
    (found,) = across.cosines(design, *stores, [PLACE], 0)
    assert found["floor"] < 0.5 and found["ceiling"] > 0.9
    assert (found["cosine"] > 0.8) == (found["cosine"] > found["floor"]) == same
    assert (across.probe_transfer(Folds(design), *stores, PLACE, 0) > 0.95) == same


def test_cka_ignores_the_basis_but_not_the_content():
    random = np.random.default_rng(0)
    x, other = random.normal(size=(2, 500, 8))
    rotation = np.linalg.qr(random.normal(size=(8, 8)))[0]
    assert across.cka(x, 3 * x @ rotation + 1) == pytest.approx(1) and across.cka(x, other) < 0.1
