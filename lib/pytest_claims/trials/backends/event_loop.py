"""Running the coroutines of an `async def` experiment.

asyncio is slow to import and few experiments need it, so it is imported only on first use.
"""

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio

__tracebackhide__ = True


class EventLoop:
    """The one asyncio loop on which all the trials of a process run. It is made on first use.

    A new loop for each trial would not do. Trials may share a client, such as a connection to a
    model, and a client works only on the loop on which it was first used.
    """

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None

    def run(self, awaitable: Awaitable[Any]) -> Any:
        """Run a coroutine to its end, and return its value."""
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        if self._loop is None:
            self._loop = asyncio.new_event_loop()
        if _is_event_loop_running():
            # A notebook runs a loop of its own, and only another thread can run a second one.
            with ThreadPoolExecutor(max_workers=1) as thread:
                return thread.submit(self._loop.run_until_complete, awaitable).result()
        return self._loop.run_until_complete(awaitable)

    def close(self) -> None:
        """Close the loop, if one has been made."""
        if self._loop is not None:
            self._loop.close()


def _is_event_loop_running() -> bool:
    """Say whether this thread is inside an event loop."""
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
