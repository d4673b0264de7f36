"""How often is `subject-exists` found in a network that was never trained?

Each run draws a small Llama afresh, and probes it as any model is probed.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import cyclopts
import pandas as pd
import transformers

import darapti

SIZES = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4}


def main(
    tokenizer: str = "HuggingFaceTB/SmolLM2-135M",
    runs: int = 100,
    first: int = 0,
    triplets: int = 8,
) -> None:
    """The seeds count up from `first`."""
    words, results = transformers.AutoTokenizer.from_pretrained(tokenizer), []
    options = {"triplets": triplets, "languages": "en", "forms": "crossed:real:000", "prefill": ""}
    for seed in range(first, first + runs):
        transformers.set_seed(seed)
        config = transformers.LlamaConfig(
            vocab_size=len(words), num_hidden_layers=4, initializer_range=0.1, **SIZES
        )
        with TemporaryDirectory() as home:
            model, out = Path(home) / "model", Path(home) / "run"
            transformers.LlamaForCausalLM(config).save_pretrained(model)
            words.save_pretrained(model)
            run = darapti.probe(model, contrasts="subject-exists", out=out, seed=seed, **options)
            results.append(run.contrasts["subject-exists"])
    table = pd.DataFrame(results)
    print(f"Found in {table.found.sum()} of {runs}. Mean AUROC {table.auroc.mean():.3f}.")


if __name__ == "__main__":
    cyclopts.run(main)
