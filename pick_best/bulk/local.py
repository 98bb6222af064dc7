"""Run datatrove's local executor, and supervise it.

On its own, it fills the terminal with logs, waits forever for a worker that was killed, and leaves its workers
running when the parent is killed. So it runs in its own process group, which is stopped when the caller ends.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from .steps import start_engines

# Forked workers need not import transformers again, which takes seconds.
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_locally(settings: dict[str, Any], watch: Callable[[], list[int]]) -> None:
    """Run the executor. `watch` is called several times a second, and returns the ids of the busy processes."""
    context: Any = multiprocessing.get_context(_START_METHOD)
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_execute, args=(settings, sender))
    process.start()
    sender.close()
    outcome: Exception | None = ChildProcessError(
        "A worker was killed, perhaps because memory ran out. "
        "Run the command again to resume, with fewer --workers."
    )
    try:
        while not receiver.poll(0.2):
            # A task that fails ends the other workers, and its error is the one to report.
            if not (process.is_alive() and all(map(_is_alive, watch()))) and not receiver.poll(3):
                break
        with suppress(EOFError):
            if receiver.poll():
                outcome = receiver.recv()
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()
        receiver.close()
    if outcome is not None:
        raise outcome


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def _execute(settings: dict[str, Any], sender: Connection) -> None:
    os.setsid()
    gc.freeze()  # In a forked worker, garbage collection would touch every inherited object and so copy it.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ["RAYON_NUM_THREADS"] = "1"  # Each core has a process, so threads would only compete.
    # datatrove writes all that it prints to each task's log as well.
    sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    os.dup2(sys.stderr.fileno(), 2)
    try:
        from datatrove.executor import LocalPipelineExecutor
        from datatrove.utils.logging import setup_default_logger

        setup_default_logger()
        if _START_METHOD == "fork":
            start_engines()
        os.environ["TOKENIZERS_PARALLELISM"] = "false"
        LocalPipelineExecutor(**settings, start_method=_START_METHOD).run()
    except (ValueError, OSError, ImportError) as error:
        sender.send(error)
    except BaseException:
        sender.send(RuntimeError(f"A task failed:\n{traceback.format_exc()}"))
        raise
    else:
        sender.send(None)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os.killpg(os.getpid(), signal.SIGKILL)
