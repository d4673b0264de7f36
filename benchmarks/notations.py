"""Translation and fine-tuning, on a FOLIO file."""

import io
from contextlib import redirect_stdout
from random import Random

import torch
import transformers
from setting import compared, timed

import darapti
from darapti.arguments.files import read_problems
from darapti.arguments.prompts import WORDS
from darapti.engine.memory import keep_freed_memory
from darapti.logic.notations import NOTATIONS
from darapti.logic.parsing import parse
from darapti.training.loop import half_precision
from darapti.training.seq2seq import Classifier, encode

SAMPLED_FORMULAS = 40
STEPS = 8


def translate(setting):
    """TFLPLUS beside `clgc` (pip install clgc), on formulas that need no repair, each parsed anew.

    The error counts outputs that differ in more than brackets, of which we drop the idle ones.
    """
    from clgc.__base import FOLSyllogism

    _, everything = timed(lambda _: darapti.translate(setting.folio, to="all"), [], 0)
    statements = (s for problem in read_problems(setting.folio) for s in problem.statements)
    texts = sorted({s.text.strip() for s in statements if s.formula and not s.repairs})
    sample = Random(0).sample(texts, SAMPLED_FORMULAS)

    def package(part):
        found = []
        for text in part:
            try:
                with redirect_stdout(io.StringIO()):
                    found.append(FOLSyllogism.fol_to_tfl_plus(text + "\n"))
            except Exception:
                found.append(None)
        return found

    def written(part):
        return [NOTATIONS["TFLPLUS"].write(parse.__wrapped__(text).formula) for text in part]

    expected, theirs = timed(package, sample, 1)
    found, ours = timed(written, sample * 100)
    bare = str.maketrans("", "", "()")
    pairs = zip(found, expected, strict=False)
    error = sum(a.translate(bare) != b.translate(bare) for a, b in pairs if b)
    more = {"peer_failed": expected.count(None), "every_notation_seconds": everything}
    return compared("clgc", ours / 100, theirs, len(sample), error, **more)


def finetune(setting):
    """Steps of flan-t5-small on CLIF, beside padded batches. The error is in the loss."""
    name = "google/flan-t5-small"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    problems = [problem for problem in read_problems(setting.folio) if problem.readable]
    batches = [Random(step).sample(problems, 4) for step in range(STEPS)]

    def texts(batch):
        return ["\n".join(problem.written("CLIF")) for problem in batch]

    def padded(model, batch):
        inputs = tokenizer(texts(batch), padding=True, truncation=True, return_tensors="pt")
        words = tokenizer([WORDS[p.label] for p in batch], padding=True, return_tensors="pt")
        labels = words.input_ids.masked_fill(words.attention_mask == 0, -100)
        return model(**inputs, labels=labels, use_cache=False).loss

    def unpadded(model, batch):
        inputs = encode(tokenizer, texts(batch), 512)
        return Classifier(model, tokenizer).loss(inputs, [problem.label for problem in batch])

    def trained(loss, **options):
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name, **options)
        optimiser = torch.optim.Adam(model.parameters(), 1e-5, fused=True)
        first = loss(model, batches[0]).item()

        @torch.enable_grad()
        def steps(part):
            for batch in part:
                with half_precision(model.train()):
                    value = loss(model, batch)
                value.backward()
                optimiser.step()
                optimiser.zero_grad()

        return first, timed(steps, batches, 3)[1]

    expected, theirs = trained(padded)
    keep_freed_memory()
    found, ours = trained(unpadded, attn_implementation="eager")
    return compared("transformers", ours, theirs, STEPS, abs(found - expected))
