"""Run a command in another process, and have it fail at a chosen write to the disk."""

import errno
import itertools
import multiprocessing
import os
import signal

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *(f"darapti.api.{verb}" for verb in ("study", "finetune", "evaluate")),
        "darapti.asking.server",
        "nnsight",
        "transformer_lens.factories.architecture_adapter_factory",
    ]
)
STATUS = {"kill": -signal.SIGKILL, "interrupt": 130, "full disk": 1}


def _child(arguments, fault, write):
    import torch

    from darapti.cli import main
    from darapti.training import loop

    torch.set_num_threads(1)
    loop.SAVE_EVERY_SECONDS, loop.SAVING_SHARE = 0, 1e9
    writes = itertools.count(1)

    def fsync(file):
        if next(writes) != write:
            return
        if fault == "interrupt":
            signal.raise_signal(signal.SIGINT)
        os.ftruncate(file, max(0, os.fstat(file).st_size - 7))
        if fault == "kill":
            signal.raise_signal(signal.SIGKILL)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.fsync = fsync
    main(arguments)


def run(arguments, fault, write):
    """The exit status. A kill or a full disk also tears the end off what was being written."""
    process = _CONTEXT.Process(target=_child, args=(list(map(str, arguments)), fault, write))
    process.start()
    process.join()
    return process.exitcode
