import numpy as np
import pytest
from probing import synthetic

from darapti.probing import across
from darapti.probing.contrasts import CONTRASTS, Own
from darapti.probing.counterparts import Renamed, counterparts
from darapti.probing.examples import examples
from darapti.probing.search import Settings
from darapti.stimuli.options import ItemOptions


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


def crossed_rows(language):
    options = ItemOptions(triplets=12, languages=language, forms="crossed")
    return [item.to_row() for item in options.build_items()]


@pytest.mark.parametrize(("other", "same"), [(synthetic.Store, True), (Turned, False)])
def test_runs_that_share_no_item_are_compared_by_counterparts(other, same):
    english, chinese = crossed_rows("en"), crossed_rows("zh")
    rows, ids = counterparts(english, chinese[::-1])
    assert ids == {row["id"]: row["id"].replace("/en/", "/zh/") for row in english}
    first, second = examples(english), examples(chinese)
    one = synthetic.Store(first, synthetic.exists(first), 0)
    two = Renamed(other(second, synthetic.exists(second), 1), ids)
    search = CONTRASTS["subject-exists"].search(examples(rows), Settings())
    (likeness,) = across.cosines(search, one, two, synthetic.places(1))
    assert (likeness["cosine"] > 0.8) == (likeness["cosine"] > likeness["floor"]) == same


def test_counterparts_that_share_a_term_are_of_one_group():
    ones, others = crossed_rows("en"), crossed_rows("zh")
    assert len({row["group"] for row in counterparts(ones, others)[0]}) == 12
    others[0]["terms"] = [ones[-1]["terms"][0].upper()]
    rows, _ = counterparts(ones, others)
    assert len({row["group"] for row in rows}) == 11


def test_cka_ignores_the_basis_but_not_the_content():
    random = np.random.default_rng(0)
    x, other = random.normal(size=(2, 500, 8))
    rotation = np.linalg.qr(random.normal(size=(8, 8)))[0]
    assert across.cka(x, 3 * x @ rotation + 1) == pytest.approx(1) and across.cka(x, other) < 0.1
