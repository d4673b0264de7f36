"""Whole commands, from the shell and from Python, on a model too small to hide the rest."""

import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import transformers

import darapti

ARGUMENT = "All M are P. All M are S. So some S are P."


def shell(*arguments):
    command = [sys.executable, "-m", "darapti", *map(str, arguments)]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        peak = _peak(process)
    assert process.returncode == 0, command
    return {"seconds": round(time.perf_counter() - start, 2), "peak_gb": round(peak / 1e9, 2)}


def _peak(process):
    """Sampled, since what the kernel reports counts this process's memory too."""
    peak = 0
    while process.poll() is None:
        peak = max(peak, psutil.Process(process.pid).memory_info().rss)
        time.sleep(0.01)
    return peak


def python(verb, *arguments, **options):
    start = time.perf_counter()
    verb(*arguments, **options)
    return {"seconds": round(time.perf_counter() - start, 2)}


def commands(setting):
    """One triplet, and `--triplets` in two languages: 200 is the full benchmark's size."""
    folio, tokenizer = setting.folio.resolve(), setting.subject.chat.tokenizer
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=2, **sizes)
    with TemporaryDirectory() as home, chdir(home):
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained("model")
        tokenizer.save_pretrained("model")
        terms = darapti.terms.nonsense("terms.csv", triplets=setting.triplets, languages="en,zh")
        forms = ("--forms", setting.forms)
        one = ("--triplets", 1, "--languages", "en", *forms)
        return {
            "--help": shell("--help"),
            "check": shell("check", ARGUMENT),
            "check FOLIO": shell("check", folio),
            "translate FOLIO": shell("translate", folio, "--to", "all", "--out", "all.jsonl"),
            "evaluate one": shell("evaluate", "model", *one, "--out", "one"),
            "report one": shell("report", "one"),
            "evaluate many": shell("evaluate", "model", "--terms", terms, *forms, "--out", "many"),
            "report many": shell("report", "many"),
            "API check": python(darapti.check, ARGUMENT),
            "API check FOLIO": python(darapti.check, folio),
            "API evaluate one": python(
                darapti.evaluate, "model", triplets=1, languages="en", forms=setting.forms
            ),
            "API report one": python(darapti.report, "one"),
            "rows": Path("many/responses.jsonl").read_bytes().count(b"\n"),
        }
