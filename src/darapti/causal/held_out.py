"""The items that a direction was neither fitted nor chosen on."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice, product

from darapti.errors import UserError
from darapti.options import Options
from darapti.probing.probed import Probed
from darapti.stimuli.item import AnyItem, Item
from darapti.stimuli.triplets import Triplet, balanced_sample

TRIPLETS = 4


def on_fresh_triplets(
    options: Options, probed: Probed | None, items_of: Callable[[Triplet], Sequence[AnyItem]]
) -> list[AnyItem]:
    """The unseen items of the first triplets that have any."""

    @cache
    def unseen(triplet: Triplet) -> list[AnyItem]:
        return [item for item in items_of(triplet) if not (probed and probed.seen.includes(item))]

    count, fresh = options.triplets or TRIPLETS, list[Triplet]()
    for cell in product(options.language_codes, (False, True)):
        half = (t for t in options.all_triplets if (t.language, t.empty) == cell)
        fresh += islice(filter(unseen, half), count)
    if probed and not fresh:
        raise UserError(
            "The direction has seen the terms or the schema of every such item. Add triplets to "
            "--terms, or change --forms."
        )
    languages = sorted({triplet.language for triplet in fresh})
    return [item for t in balanced_sample(fresh, languages, count) for item in unseen(t)]


def in_fresh_groups(items: Sequence[Item], probed: Probed | None) -> list[Item]:
    """Of a user's items. Two files may name their groups alike, so a group counts as seen only if
    one of its arguments was."""
    if not probed:
        return list(items)
    rows = (row for row in probed.folder.rows() if row["group"] in probed.seen.groups)
    arguments = {(*row["premises"], row["conclusion"]) for row in rows}
    seen = {item.group for item in items if (*item.premises, item.conclusion) in arguments}
    if not (fresh := [item for item in items if item.group not in seen]):
        raise UserError("The direction was fitted on every group of these items. Add others.")
    return fresh
