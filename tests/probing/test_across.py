import numpy as np
import pytest
from probing import synthetic

from darapti.probing import across
from darapti.probing.contrasts import CONTRASTS, Own
from darapti.probing.search import Settings


class Turned(synthetic.Store):
    """The same signal, along another axis."""

    def at(self, name):
        return np.roll(super().at(name), 1, axis=1)


def sample(name):
    if name == "own":
        table = synthetic.own([str(i) for i in range(80)])
        return (
            Own(name, dict(zip(table.id, table.index % 2 == 1, strict=True))),
            table,
            table.index % 2,
        )
    if name == "existence":
        table = synthetic.syllogisms()
        return CONTRASTS[name], table, table.kind == "right"
    return CONTRASTS[name], synthetic.crossed(), synthetic.exists(synthetic.crossed())


@pytest.mark.parametrize("name", ["subject-exists", "existence", "own"])
@pytest.mark.parametrize(("other", "same"), [(synthetic.Store, True), (Turned, False)])
def test_one_direction_is_told_from_two(name, other, same):
    contrast, table, signal = sample(name)
    search, (place,) = contrast.search(table, Settings()), synthetic.places(1)
    stores = synthetic.Store(table, signal, 0), other(table, signal, 1)
    (likeness,) = across.cosines(search, *stores, [place])
    assert likeness["floor"] < 0.5 and likeness["ceiling"] > 0.8
    assert (likeness["cosine"] > 0.8) == (likeness["cosine"] > likeness["floor"]) == same
    assert (search.transfer(*(search.read(s, place.key) for s in stores), 0) > 0.95) == same


def test_cka_ignores_the_basis_but_not_the_content():
    random = np.random.default_rng(0)
    x, other = random.normal(size=(2, 500, 8))
    rotation = np.linalg.qr(random.normal(size=(8, 8)))[0]
    assert across.cka(x, 3 * x @ rotation + 1) == pytest.approx(1) and across.cka(x, other) < 0.1
