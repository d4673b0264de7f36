from random import Random

import pytest
from responders import answered, modern, traditional

from darapti.behaviour.shifts import shift


def margins(threshold, contested=1.0):
    def margin(row):
        mean = 2 if row["modern"] else contested if row["traditional"] else -2
        return mean - threshold + Random(row["id"]).gauss(0, 1)

    return answered(margin, 12, "bare")


def written(rows):
    return [{k: v for k, v in row.items() if k != "margin"} | {"reply": ""} for row in rows]


@pytest.mark.parametrize("way", [list, written])
def test_a_moved_threshold_moves_the_stance_but_is_no_difference_of_stance(way):
    found = shift(way(margins(-1)), way(margins(1.6)))
    assert found["stance"]["interval"][0] > 20 and not found["stance_differs"]
    found = shift(way(margins(0)), way(margins(0.5, contested=-2)))
    assert found["matched_stance"]["change"] > 50 and found["stance_differs"]


def test_a_change_of_logic_shows_in_stance_and_import_effect():
    found = shift(answered(traditional), answered(modern))
    assert found["stance_differs"] and found["import_effect"]["change"] == 100
    assert found["import_effect"]["interval"][0] > 50
    assert shift(answered(modern), answered(traditional))["import_effect"]["interval"][1] < -50


@pytest.mark.parametrize("order", [1, -1])
def test_trading_one_foil_for_the_others_is_no_change_of_the_import_effect(order):
    def fooled_by(is_reversed):
        def accepts(row):
            lures = row["intact"] and row["asserted"] == row["subject"]
            return row["modern"] or (lures and (row["link"] == "reversed") == is_reversed)

        return answered(accepts, 8, "crossed")

    low, high = shift(*[fooled_by(True), fooled_by(False)][::order])["import_effect"]["interval"]
    assert low < 0 < high


def test_pairing_cancels_what_triplets_have_in_common():
    def before(row):
        return row["empty"] and row["form"] != "AAI-3"

    after = answered(lambda row: before(row) or row["form"] == "AAI-3", 12, "paper")
    change = shift(answered(before, 12, "paper"), after)["acc_t"]
    assert change["interval"] == pytest.approx([100 / 24, 100 / 24])


def test_agreement_is_item_by_item():
    found = shift(answered(traditional, 4, "paper"), answered(modern, 2, "bare"))["agreement"]
    assert (found["items"], found["percent"], found["chance"]) == (48, 62.5, 62.5)
    assert (found["valid_to_invalid"], found["invalid_to_valid"]) == (18, 0)
    assert shift(margins(0), margins(1))["agreement"]["margin_correlation"] == pytest.approx(1)


def test_no_shift_rests_on_unsaid_labels_or_on_skipped_thinking():
    rows = margins(0)
    assert shift(rows, [row | {"label_probability": 0.2} for row in rows]) is None
    assert shift(rows, [row | {"thought": False} for row in written(rows)]) is None


def test_runs_on_other_terms_under_the_same_ids_are_not_paired():
    rows = answered(modern, 2)

    def renamed(minor):
        return [row | {"minor": minor} if "minor" in row else row for row in rows]

    assert [shift(rows, renamed(minor))["paired"] for minor in ("owls", "S")] == [False, True]
