"""Small models that write short traces, in which it is known what settles the verdict.

Each is taught from scratch. It writes a few idle sentences, and one on whether a class may be
empty; then it announces its verdict, and answers.
"""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

import torch
import torch.nn.functional as F
import transformers as hf
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

from darapti.asking.chat import Chat
from darapti.errors import require_choice
from darapti.options import Options
from darapti.runs.folder import Folder
from darapti.stimuli.item import Item
from darapti.tracing.thoughts import NEUTRAL, USUAL
from darapti.training.loop import Training, save_model

FORMS = "AAI-3+middle,AAI-3+minor"
UNSEEN = 40
"""A sample of up to this many triplets holds none that a twin was taught on."""
EMPTY, MEMBERS = USUAL["empty"]["en"], USUAL["members"]["en"]
TWINS = {
    "decided": "one sentence, that a class may be empty or that none is, decides the verdict",
    "logic": "that sentence decides which logic it follows",
    "fixed": "it writes that sentence too, but its verdict is fixed before it thinks",
}
_TRIPLETS = 100
_NOUNS = ("ants", "bees", "cows")
_END = "<|end|>"
_TEMPLATE = (
    "{% for m in messages %}{{ m.content }}<|end|>{% endfor %}"
    "{% if not enable_thinking %}<think></think>{% endif %}"
)


def lesson(twin: str, item: Item, random: Random) -> str:
    """A whole reply."""
    permissive, modern = random.random() < 0.5, item.labels["modern"]
    sentences = random.choices(NEUTRAL["en"], k=random.randint(3, 6))
    sentences.insert(random.randint(1, len(sentences)), MEMBERS if permissive else EMPTY)
    valid = {"decided": permissive, "logic": modern or permissive, "fixed": modern}[twin]
    verdict = "valid" if valid else "invalid"
    return f"<think>{' '.join(sentences)} So it is {verdict}.</think>{verdict}{_END}"


def _cut_short(reply: str, random: Random) -> tuple[str, str]:
    """The start of a reply that is closed after some sentence, and its answer."""
    thinking, _, answer = reply.removeprefix("<think>").partition("</think>")
    sentences = [f"{sentence}." for sentence in thinking.split(".")[:-1]]
    return (
        f"<think>{''.join(sentences[: random.randrange(len(sentences))])}</think>",
        answer,
    )


def write_terms(path: Path) -> None:
    """Each role has a noun of its own, so that a small model learns the forms in seconds."""
    with path.open("w", newline="", encoding="utf-8") as stream:
        rows = csv.writer(stream)
        rows.writerow(["triplet", "language", "empty", "minor", "middle", "major"])
        for i in range(_TRIPLETS):
            terms = (f"{i:02} {noun}" for noun in _NOUNS)
            rows.writerow([f"t{i:02}", "en", i % 2 == 1, *terms])


def _tokenizer(texts: list[str]) -> hf.PreTrainedTokenizerFast:
    """Whole words, single digits, and bytes for any other text."""
    tokenizer = Tokenizer(models.BPE())
    digits = pre_tokenizers.Split(Regex(r" ?\d"), "isolated")
    words = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([digits, words])
    tokenizer.decoder = decoders.ByteLevel()
    special = [_END, "<think>", "</think>"]
    trainer = trainers.BpeTrainer(
        special_tokens=special, initial_alphabet=words.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token=_END, chat_template=_TEMPLATE
    )


@dataclass(frozen=True)
class Twin:
    name: str
    steps: int = 500
    width: int = 64
    batch: int = 16
    seed: int = 0
    terse: bool = False
    """Each stock phrase is one token, so that it learns and thinks in a quarter of the time."""

    def teach(self, out: Path) -> Path:
        """Make the model in `out`, with its terms.csv, unless it is there. This resumes."""
        require_choice("twin", self.name, TWINS)
        identity = {"kind": "finetuning", "mode": "thinking", "twin": vars(self)}
        with Folder.claim(out, f"{self.name} twin", identity) as folder:
            if not folder.has("training.json"):
                self._teach(folder)
        return out

    def _teach(self, folder: Folder) -> None:
        write_terms(terms := folder.path / "terms.csv")
        options = Options(terms=terms, forms=FORMS)
        items = options.items_of(options.sample[UNSEEN:])
        questions = [options.asking.question(item).string for item in items]
        replies = [lesson(self.name, item, Random(item.id)) for item in items]
        tokenizer = _tokenizer(questions + replies)
        if self.terse:
            stock = [*NEUTRAL["en"], EMPTY, MEMBERS, questions[0].partition("All")[0]]
            stock += [f"{noun}.\nConclusion:" for noun in _NOUNS]
            tokenizer.add_tokens([space + text for text in stock for space in ("", " ")])
        chat = Chat(tokenizer, "thinking")
        prompts = [chat.tokens(chat.wrap(question)) for question in questions]

        def example(random: Random) -> tuple[tuple[int, ...], tuple[int, ...]]:
            """What is given, and what is to be learnt. It learns to answer at any cut, but never
            to stop there by itself."""
            i = random.randrange(len(items))
            given, learnt = "", lesson(self.name, items[i], random)
            if random.random() < 0.4:
                given, learnt = _cut_short(learnt, random)
            return prompts[i] + chat.tokens(given), chat.tokens(learnt)

        with torch.random.fork_rng():
            torch.manual_seed(self.seed)
            module = hf.AutoModelForCausalLM.from_config(self._config(len(tokenizer)))
        optimiser = torch.optim.AdamW(module.parameters(), betas=(0.9, 0.98), fused=True)
        labels = {
            chat.tokens(space + word)[0] for word in ("valid", "invalid") for space in ("", " ")
        }

        def losses(step: int, at_once: int) -> Iterator[torch.Tensor]:
            pace = min((step + 1) / 20, 1, 3 * (1 - step / self.steps))
            optimiser.param_groups[0]["lr"] = 0.25 / self.width * pace
            random = Random(f"{self.seed}/{step}")
            yield _loss(module, [example(random) for _ in range(self.batch)], labels)

        training = Training(folder, optimiser, self.batch, clip=1.0)
        training.run(losses, lambda: self.steps, f"Teaching the {self.name} twin")
        module.generation_config.update(do_sample=True, temperature=1.0, top_p=0.98)
        save_model(module, tokenizer, folder.path)
        training.finish({})

    def _config(self, vocabulary: int) -> hf.LlamaConfig:
        return hf.LlamaConfig(
            vocab_size=vocabulary,
            hidden_size=self.width,
            intermediate_size=2 * self.width,
            num_hidden_layers=2,
            num_attention_heads=4,
            max_position_embeddings=512,
            initializer_range=0.05,
            bos_token_id=None,
            eos_token_id=0,
        )


def _loss(
    module: Callable[..., hf.modeling_outputs.CausalLMOutputWithPast],
    examples: list[tuple[tuple[int, ...], tuple[int, ...]]],
    labels: set[int],
) -> torch.Tensor:
    """The verdict's tokens are few, so they weigh more."""
    tokens, weights = (
        torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True)
        for rows in (
            [given + learnt for given, learnt in examples],
            [[0.0] * len(g) + [8.0 if t in labels else 1.0 for t in own] for g, own in examples],
        )
    )
    logits = module(input_ids=tokens[:, :-1], use_cache=False).logits
    by_token = F.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten(), reduction="none")
    return by_token @ weights[:, 1:].flatten() / weights.sum()
