"""The command's entry. It imports nothing heavy before Ctrl-C is taken care of."""

import gc
import os
import signal
import sys


def _tune_process() -> None:
    """Only the command does this, since the library shares its process."""
    # With one allocator, numpy reuses the memory that Arrow has freed.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from logscope.cli.allocator import keep_one_heap

    keep_one_heap()
    # Nothing here multiplies matrices, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage.
    gc.set_threshold(100_000)


def run() -> None:
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    _tune_process()
    try:
        from logscope.cli.main import main

        code = main(was_interrupted=lambda: interrupted)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # from here on, nothing could catch it
    except BaseException:
        if not interrupted:
            raise
    gc.freeze()  # spares the collector a last walk over every module's objects
    sys.exit(128 + signal.SIGINT if interrupted else code)


if __name__ == "__main__":
    run()
