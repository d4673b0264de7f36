"""The arguments and help of `darapti terms`."""

from pathlib import Path

from cyclopts import App

import darapti
from darapti.cli.shared import OUTPUT, Output, show

app = App(name="terms", help="Build triplets of terms, check them, or make meaningless ones.")
app.sort_key = 12


@app.command(sort_key=0)
def build(
    model: str,
    /,
    *,
    triplets: int = 8,
    languages: str = "en",
    validators: str = "",
    panel: int = 3,
    rounds: int = 3,
    max_tokens: int | None = None,
    temperature: float | None = None,
    server: str | None = None,
    api_key_env: str | None = None,
    concurrency: int = 8,
    dtype: str = "auto",
    device: str = "auto",
    seed: int = 0,
    output: Output = OUTPUT,
) -> None:
    """Have a model write triplets, and a panel of models vet them.

    Args:
        model: The generator, as NAME[@REVISION][:instruct|:thinking].
        triplets: How many to try for, non-empty and empty in turn.
        languages: Such as en,zh. They are written in English, and translated.
        validators: Models for the panel, with commas. By default the generator itself.
        panel: How many verdicts must agree.
        rounds: How often the generator may try at each stage.
        max_tokens: A reply's budget. By default 200, or 8192 for thinking.
        temperature: By default 0.7.
        server: The address of an OpenAI-compatible API that serves all the models.
        api_key_env: The environment variable that holds the server's key.
        concurrency: Requests that are open at once.
        dtype: float32, bfloat16 or float16.
        device: cpu, cuda, cuda:N or mps.
        seed: For sampling.
    """
    result = darapti.terms.build(
        model, out=output.out, triplets=triplets, languages=languages, validators=validators,
        panel=panel, rounds=rounds, max_tokens=max_tokens, temperature=temperature, server=server,
        api_key_env=api_key_env, concurrency=concurrency, dtype=dtype, device=device, seed=seed,
    )  # fmt: skip
    show(result, output.json)


@app.command(sort_key=1)
def check(file: Path | None = None, /, *, json: bool = False) -> None:
    """List duplicates, subclasses by wording, and imbalance.

    Args:
        file: A terms file. By default the packaged one.
        json: Print the result alone, as JSON.
    """
    show(darapti.terms.check(file), json)


@app.command(sort_key=2)
def letters(*, out: Path, triplets: int = 100, languages: str = "en") -> None:
    """Write a terms file of letters, for a control that is free of content.

    Args:
        out: A .csv, .tsv, .xlsx or .jsonl file.
        triplets: How many.
        languages: Such as en,zh. Each gets the same terms.
    """
    print(f"Wrote {darapti.terms.letters(out, triplets=triplets, languages=languages)}.")


@app.command(sort_key=3)
def nonsense(*, out: Path, triplets: int = 100, languages: str = "en", seed: int = 0) -> None:
    """Write a terms file of made-up words, for a control that is free of content.

    Args:
        out: A .csv, .tsv, .xlsx or .jsonl file.
        triplets: How many.
        languages: Such as en,zh. Each gets the same terms.
        seed: Another gives other words.
    """
    path = darapti.terms.nonsense(out, triplets=triplets, languages=languages, seed=seed)
    print(f"Wrote {path}.")
