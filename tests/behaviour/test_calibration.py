"""A short run of the calibration. Its bounds allow for having few runs."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from darapti.stimuli.default_set import STUDY_TRIPLETS

SCRIPT = Path(__file__).parents[2] / "benchmarks/calibration.py"
calibration = SimpleNamespace(**runpy.run_path(SCRIPT))


def test_a_default_study_names_the_logic_within_its_budget_of_replies():
    assert len(calibration.unanswered(STUDY_TRIPLETS)) <= 1.5 * 86 * 12
    found = calibration.responder("modern", STUDY_TRIPLETS, 25, np.random.default_rng(0))
    assert found["right logic"] >= 84 and found["import_effect covered"] >= 84


def test_intervals_cover_with_uneven_forms_and_near_the_ceiling():
    random = np.random.default_rng(0)
    for found in (
        calibration.uneven_forms(12, 100, random),
        calibration.near_the_ceiling(0.99, 100, random),
        calibration.always_invalid(50, random),
    ):
        assert min(found.values()) >= 86
