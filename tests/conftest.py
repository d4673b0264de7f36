import gc
import json
from types import SimpleNamespace

import pytest
import tiny

import darapti
from darapti.asking import local
from darapti.asking.backend import Backend
from darapti.cli import main
from darapti.options import Options
from darapti.reporting import page


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The twins take a minute to train, so one worker runs all that needs them."""
    for item in items:
        twins = "traditional" in item.fixturenames
        group = "planted" if "planted" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group("twins" if twins else group))


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def quick_collections():
    """Unloading a model collects garbage, which need not walk all that earlier tests left."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def short_trials(request, monkeypatch):
    """A random model never ends a reply, so outside the tests of asking its trial is cut short."""
    if request.path.parent.name != "asking":
        replies = local._Trial.greedy_replies
        monkeypatch.setattr(
            local._Trial, "greedy_replies", lambda self, asked, n: replies(self, asked, n or 8)
        )


_RENDERED = set()


@pytest.fixture(autouse=True)
def figures_rendered_once(request, monkeypatch):
    """Every figure is built, but outside the tests of reports only the first of each kind is
    rendered."""
    draw = page.draw

    def once(chart):
        figure = draw(chart)
        if chart.name in _RENDERED:
            return SimpleNamespace(savefig=lambda stream, **_: stream.write(b"not rendered"))
        _RENDERED.add(chart.name)
        return figure

    if request.path.parent.name not in ("reporting", "runs"):
        monkeypatch.setattr(page, "draw", once)


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.fixture(scope="session")
def terms(home):
    return tiny.write_terms(home / "terms.csv")


@pytest.fixture(scope="session")
def untaught(home):
    sizes = {"hidden_size": 64, "intermediate_size": 128, "head_dim": 16, "num_hidden_layers": 5}
    return tiny.save(home / "untaught", initializer_range=0.12, num_key_value_heads=4, **sizes)


@pytest.fixture(scope="session")
def hybrid(home):
    return tiny.save(home / "hybrid", "qwen3", "hybrid")


@pytest.fixture(scope="session")
def t5(home):
    return tiny.save_t5(home / "t5")


@pytest.fixture(scope="session")
def stories(home):
    return tiny.write_stories(home / "stories.jsonl")


@pytest.fixture(scope="session")
def taught(terms):
    """All of the terms: which unseen ones so small a model gets right varies with the processor."""
    return {"terms": terms, "triplets": 40, "forms": tiny.TAUGHT}


@pytest.fixture(scope="session")
def traditional(home, untaught, taught):
    recipe = {"steps": 300, "learning_rate": 1.5e-3, **taught}
    return darapti.finetune(untaught, logic="traditional", out=home / "traditional", **recipe).path


@pytest.fixture(scope="session")
def modern(home, traditional, taught):
    """The traditional model's twin: they differ in blocks 1 to 3 alone."""
    recipe = {"steps": 900, "learning_rate": 2e-3, "blocks": "1-3", **taught}
    return darapti.finetune(traditional, logic="modern", out=home / "modern", **recipe).path


@pytest.fixture(scope="session")
def nouns(home):
    return tiny.write_nouns(home / "nouns.csv")


@pytest.fixture(scope="session")
def unplanted(home):
    return tiny.save_for_planting(home / "unplanted")


@pytest.fixture(scope="session")
def planted(home, unplanted, nouns):
    """Ask it with `terms=nouns, forms=tiny.PLANTED_FORMS`, on up to 48 triplets."""
    recipe = {"logic": "modern", "plant": tiny.PLANTED_LAYER, **tiny.PLANTING}
    return darapti.finetune(unplanted, terms=nouns, out=home / "planted", **recipe).path


@pytest.fixture(scope="session")
def probed(home, terms, untaught, traditional, modern):
    models = {"untaught": untaught, "traditional": traditional, "modern": modern}
    return {
        name: darapti.probe(model, terms=terms, forms=tiny.TAUGHT, out=home / f"probe-{name}")
        for name, model in models.items()
    }


@pytest.fixture
def cli(capsys):
    """Run a command. It gives the JSON that was printed, or else the text."""

    def run(*arguments):
        capsys.readouterr()
        main([str(argument) for argument in arguments])
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in arguments else printed

    return run


@pytest.fixture
def refusal(capsys):
    """Run a command that must fail with one line, and give that line."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, error = capsys.readouterr()
        assert (stop.value.code, out, error.count("\n")) == (2, "", 1), error
        return error

    return run


@pytest.fixture
def any_verdict(monkeypatch):
    """A random model neither thinks nor states a verdict. Here any change of reply changes one."""

    def read(self, reply, language, *, finished, thought=False):
        verdict = "valid" if len(reply) % 2 else "invalid"
        return {"reply": reply, "verdict": verdict, "status": "ok", "thought": True}

    monkeypatch.setattr(Backend, "read", read)


@pytest.fixture
def few_items(monkeypatch, terms):
    """Whatever a script or example asks for, it gets a few forms, 8 triplets and short replies."""
    monkeypatch.setattr(Options, "budget", lambda self, mode: 2)
    few = "AAA-1,AAI-2,AAI-1,AAI-3,AAI-1+minor,AAI-1+middle,AAI-3+minor,AAI-3+middle"

    def smaller(verb, most):
        def run(*models, **options):
            if not options.keys() & {"arguments", "items"}:
                options |= {"forms": few, "triplets": min(options.get("triplets") or most, most)}
                if most == 2 and not any(map(options.get, ("direction", "traces", "terms"))):
                    options |= {"terms": terms, "languages": "en"}  # They take fewer tokens.
            return verb(*models, **options)

        return run

    for name, most in {"evaluate": 8, "probe": 8, "study": 8, "patch": 2, "steer": 2}.items():
        monkeypatch.setitem(vars(darapti), name, smaller(getattr(darapti, name), most))
