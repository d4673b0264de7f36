from random import Random
from types import SimpleNamespace

import pytest
import torch
from transformers import Qwen3Config

from darapti.engine.generation import Reply, cache_tokens
from darapti.engine.schedule import PAGE, Pages, Schedule

QWEN3_8B = Qwen3Config(num_hidden_layers=36, num_key_value_heads=8, head_dim=128)


def test_a_tree_of_prefixes_is_stored_once_until_its_last_holder_goes():
    a, b, c = ((token,) * PAGE for token in range(3))
    pages = Pages()
    tables, shared = zip(*map(pages.open, [a + b + (7,), a + b + c, a + c, b + c]), strict=True)
    assert shared == (0, 2 * PAGE, PAGE, 0) and pages.used == 3 + 1 + 1 + 2
    pages.close(tables[0])
    pages.close(tables[1])
    assert pages.used == 4 and pages.open(a + b)[1] == PAGE


@pytest.mark.parametrize(("gigabytes", "least"), [(24, 32), (80, 256)])
def test_qwen3_8b_writes_many_replies_of_700_tokens_at_once(gigabytes, least):
    """Under the default budget, with prompts that share nothing and replies that peak together."""
    module = SimpleNamespace(config=QWEN3_8B, dtype=torch.bfloat16)
    model = SimpleNamespace(module=module, spare_memory=(0.9 * gigabytes - 16.4) * 1e9)
    replies = [Reply(i, (i,) * 130, 8192, Random()) for i in range(2 * least)]
    schedule, widths, read = Schedule(iter(replies), 256, cache_tokens(model)), [], 0
    while not all(len(reply.tokens) == 700 for reply in replies):
        read += sum(row.reply.length for row in schedule.admit())
        rows = schedule.step()
        assert schedule.pages.used <= schedule.capacity
        widths.append(len(rows))
        for row in rows:
            row.reply.tokens += [0] * 10
            if len(row.reply.tokens) == 700:
                schedule.release(row)
    assert min(widths[:70]) >= least
    assert read - 130 * len(replies) < 0.35 * 700 * len(replies)
