"""What makes two invocations the same run. The number of triplets is no part of it."""

from dataclasses import astuple
from typing import Any

from darapti.logic.forms import FORMS
from darapti.logic.notations import NATURAL
from darapti.options import ModelOptions
from darapti.runs.folder import digest
from darapti.stimuli.items import Item, pattern_name
from darapti.stimuli.triplets import Triplet


def benchmark_identity(options: ModelOptions, *, completion: bool) -> dict[str, Any]:
    codes = options.language_codes
    examples = {
        code: Item(Triplet("", code, False, "S", "M", "P"), FORMS["EAO-3"], "middle")
        for code in codes
    }
    notation = options.asking.notation
    return {
        **({} if notation == NATURAL else {"notation": notation}),
        "prompt": options.prompt,
        "wording": options.wording,
        "template": options.asking.template,
        "system": options.system,
        "languages": codes,
        "forms": sorted(pattern_name(str(form), term) for form, term in options.patterns),
        "terms": digest([astuple(triplet) for triplet in options.all_triplets]),
        "seed": options.seed,
        "prompts": {
            code: options.asking.question(item, completion=completion).string
            for code, item in examples.items()
        },
    }
