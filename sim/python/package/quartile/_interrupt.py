"""Long native calls that Ctrl-C can still stop."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")

_POLL_SECONDS = 0.1
# After this, a call that has not stopped is left to finish alone.
_GRACE_SECONDS = 0.5


def interruptibly(call: Callable[[], T], cancel: Callable[[], None]) -> T:
    """Python handles signals only between bytecodes of the main thread, so that waits while another makes the call."""
    if threading.current_thread() is not threading.main_thread():
        return call()
    result: Future[T] = Future()

    def work() -> None:
        try:
            result.set_result(call())
        except BaseException as error:
            result.set_exception(error)

    thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)
    try:
        thread.start()
        while thread.is_alive():
            thread.join(_POLL_SECONDS)
    except BaseException:
        cancel()
        wait([result], _GRACE_SECONDS)
        raise
    return result.result()
