"""The languages of the benchmark. Each is one file in data/languages."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from darapti.errors import require_choice

DATA = Path(__file__).parent / "data"


@cache
def languages() -> dict[str, dict[str, Any]]:
    files = sorted((DATA / "languages").glob("*.toml"))
    return {file.stem: tomllib.loads(file.read_text(encoding="utf-8")) for file in files}


def language_code(name: str) -> str:
    """`en` for `en`, `EN` or `English`."""
    name = name.strip().lower().replace("_", "-")
    code = next((code for code, data in languages().items() if name in data["names"]), name)
    require_choice("language", code, languages())
    return code
