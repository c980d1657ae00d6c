"""Starting a tier's worker. Nobody awaits one, so its failure would go unseen."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable

_log = logging.getLogger(__name__)


def start_worker(work: Awaitable[None]) -> asyncio.Task[None]:
    async def logged() -> None:
        try:
            await work
        except Exception:
            _log.exception("Checking stopped until the next edit")

    return asyncio.ensure_future(logged())
