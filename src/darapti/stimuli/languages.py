"""The languages of the benchmark. Each is one file, in data/languages or in $DARAPTI_LANGUAGES."""

import os
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from darapti.errors import UserError, require_choice
from darapti.files import read_text

DATA = Path(__file__).parent / "data"
_FIELD = re.compile(r"\{\w+\}")


def languages() -> dict[str, dict[str, Any]]:
    return _languages(os.environ.get("DARAPTI_LANGUAGES"))


@cache
def _languages(own: str | None) -> dict[str, dict[str, Any]]:
    found = {file.stem: _read(file) for file in sorted((DATA / "languages").glob("*.toml"))}
    if own and not Path(own).is_dir():
        raise UserError(f"DARAPTI_LANGUAGES is {own!r}, which is not a folder.")
    for file in sorted(Path(own).glob("*.toml")) if own else ():
        data = found[file.stem.lower()] = _read(file)
        shape = found["en"] | {key: _OPTIONAL[key] for key in _OPTIONAL if key in data}
        for table, optional in _OPTIONAL_KEYS.items():
            given = data[table] if isinstance(data.get(table), dict) else {}
            shape[table] = {
                k: v for k, v in shape[table].items() if k in given or k not in optional
            }
        _require_like(data, shape, f"{file}:")
        for id, terms in data.get("triplets", {}).items():
            _require_like(terms, ["minor", "middle", "major"], f"{file}: triplets {id}")
            if len(terms) != 3 or len(set(terms)) != 3:
                raise UserError(f"{file}: triplets {id} needs three different terms.")
    return found


_OPTIONAL_KEYS = {"sentences": ("N", "M"), "prompt": ("lead_in", "answer_words")}
_OPTIONAL = {"triplets": {}, "replies": {"valid": [""], "invalid": [""], "unasserted": [""]}}


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{file} is not TOML: {error}.") from None


def _require_like(given: Any, model: Any, where: str) -> None:
    """It must have the keys, the kinds of value and the {fields} of the English file."""
    least = len(model) if where.endswith("wordings") else 1
    if type(given) is not type(model) or (isinstance(model, list) and len(given) < least):
        raise UserError(f"{where} is missing, or is not written as in en.toml.")
    if isinstance(model, dict):
        for key in model:
            _require_like(given.get(key), model[key], f"{where} {key}")
    elif isinstance(model, list):
        for entry in given:
            _require_like(entry, model[0], where)
    elif set(_FIELD.findall(given)) != set(fields := _FIELD.findall(model)):
        raise UserError(f"{where} must hold {' '.join(fields) or 'no {field}'}.")


def language_code(name: str) -> str:
    """`en` for `en`, `EN` or `English`."""
    name = name.strip().lower().replace("_", "-")
    code = next((code for code, data in languages().items() if name in data["names"]), name)
    require_choice("language", code, languages())
    return code
