"""Tiny models whose replies a test dictates: each token is followed by one other."""

from itertools import pairwise

import tiny
import torch

ASSISTANT = "<|start|>assistant"


def save(path, scripts, template=None):
    """`scripts` maps how a prompt ends to the pieces of its reply. No piece may occur twice."""
    tokenizer = tiny.tokenizer()
    tokenizer.chat_template = template or tokenizer.chat_template
    whole = {piece for pieces in scripts.values() for piece in pieces}
    tokenizer.add_tokens(sorted(p for p in whole if len(tokenizer.tokenize(p)) > 1))
    following = {}
    for ending, pieces in scripts.items():
        tokens = [tokenizer.encode(text)[-1] for text in (ending, *pieces)]
        following |= dict(pairwise([*tokens, tokenizer.eos_token_id]))
    model = tiny.module(vocab_size=len(tokenizer), tie_word_embeddings=False, num_hidden_layers=2)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if name.endswith(("o_proj.weight", "down_proj.weight", "lm_head.weight")):
                weight.zero_()
        embeddings = model.get_input_embeddings().weight.zero_()
        embeddings[:, -1] = 1  # After any other token, all are as likely.
        for axis, (token, successor) in enumerate(following.items()):
            embeddings[token] = torch.eye(embeddings.shape[1])[axis]
            model.lm_head.weight[successor, axis] = 5
    model.save_pretrained(path)
    tokenizer.save_pretrained(path)
    return path
