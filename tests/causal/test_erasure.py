import numpy as np
import tiny
import torch

from darapti.causal.steering import Conditions, leace
from darapti.engine.model import Model


def test_erasure_joins_the_class_means_at_marked_tokens_alone():
    (site,) = Model(tiny.module()).sites.select(["blocks.1.hook_resid_post"])
    labels = np.arange(400) % 2.0
    given = (np.random.default_rng(0).normal(size=(400, 32)) + labels[:, None]).astype(np.float32)
    eraser, given = leace(given, labels), torch.tensor(given)
    conditions = Conditions.of(site, torch.ones(32), [1], random=0, seed=0, eraser=eraser)
    marks = torch.full((400,), conditions.names.index("erased"))
    erased = conditions.edit.function(given, marks)
    assert (erased[::2].mean(0) - erased[1::2].mean(0)).abs().max() < 0.01
    assert conditions.edit.function(given, 0 * marks).equal(given)
