import re
from pathlib import Path

import darapti.engine


def test_the_engine_imports_nothing_above_it():
    source = "".join(file.read_text() for file in Path(*darapti.engine.__path__).glob("*.py"))
    imported = set(re.findall(r"^\s*(?:from|import) darapti\.(\w+)", source, re.MULTILINE))
    assert imported == {"engine", "errors", "progress"}
