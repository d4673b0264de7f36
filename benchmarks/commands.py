"""Whole commands, from the shell and from Python, start-up and reports included."""

import json
import os
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import transformers
from setting import compared

import darapti

ARGUMENT = "All M are P. All M are S. So some S are P."
PEER_SAMPLE = 96


def shell(*arguments, program="darapti"):
    command = [sys.executable, "-m", program, *map(str, arguments)]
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
    """On a model too small to hide the rest.

    One triplet, and `--triplets` in two languages: 200 is the full benchmark's size.
    """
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


def harness(setting):
    """`darapti evaluate` beside `lm_eval run`, which is given its prompts and label strings.

    Past `PEER_SAMPLE` items, lm-eval's time is drawn on from two runs: of one item, and of those.
    """
    os.environ["HF_DATASETS_OFFLINE"] = "1"  # Or the peer would wait to report a download.
    model = str(Path(setting.model).resolve()) if Path(setting.model).is_dir() else setting.model
    asked = ("--forms", setting.forms, "--triplets", setting.triplets, "--prompt", setting.prompt)
    asked += ("--languages", setting.language, "--dtype", setting.dtype, "--device", "cpu")
    with TemporaryDirectory() as home, chdir(home):
        ours = shell("evaluate", model, *asked, "--out", "run")["seconds"]
        run = darapti.load("run")
        rows, (labels,) = run.rows, run.manifest["labels"].values()
        rows[["prompt"]].to_json("prompts.jsonl", orient="records", lines=True)
        task = {
            "task": "forms",
            "dataset_path": "json",
            "dataset_kwargs": {"data_files": {"test": "prompts.jsonl"}, "cache_dir": "cache"},
            "test_split": "test",
            "output_type": "multiple_choice",
            "doc_to_text": "prompt",
            "doc_to_choice": labels["valid"] + labels["invalid"],
            "doc_to_target": 0,
            "target_delimiter": "",
            "metric_list": [{"metric": "acc"}],
        }
        Path("forms.yaml").write_text(json.dumps(task))

        def peer(count):
            given = ("--model_args", f"pretrained={model},dtype={setting.dtype}", "--device", "cpu")
            given += ("--tasks", "forms.yaml", "--batch_size", 16, "--limit", count)
            logged = ("--log_samples", "--output_path", f"peer{count}")
            return shell("run", *given, *logged, program="lm_eval")["seconds"]

        sampled = min(len(rows), PEER_SAMPLE)
        theirs = peer(sampled)
        if sampled < len(rows):
            theirs += (theirs - peer(1)) / (sampled - 1) * (len(rows) - sampled)
        error = 0
        for line in next(Path(f"peer{sampled}").rglob("samples*")).read_text().splitlines():
            sample, valid = json.loads(line), len(labels["valid"])
            scores = np.array([float(score) for score, _ in sample["filtered_resps"]])
            margin = np.logaddexp.reduce(scores[:valid]) - np.logaddexp.reduce(scores[valid:])
            error = max(error, abs(margin - rows.margin[sample["doc_id"]]))
    return compared("lm-eval", ours, theirs, len(rows), error, peer_sampled=sampled)
