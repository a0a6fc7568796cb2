"""Reads requests' bodies, in bounded time and memory however slowly they come."""

import asyncio

from grpc import StatusCode
from starlette.requests import ClientDisconnect, Request

from solar_stream import limits
from solar_stream.server.dispatch import RefusedError
from solar_stream.server.http.server import SILENCE_SECONDS

_SECONDS = 120  # Enough for the largest body on a slow line.
_SMALL = 2**16


class Bodies:
    """Counts the bytes of all the bodies that are still arriving."""

    def __init__(self) -> None:
        self._arriving = 0

    async def read(self, request: Request, limit: int) -> bytes:
        """Return the body, or raise `RefusedError`. A small one always finds room."""
        body, size = bytearray(), int(request.headers.get("Content-Length", 0))
        chunks, now = request.stream(), asyncio.get_running_loop().time
        end = now() + _SECONDS
        try:
            while (size := max(size, len(body))) <= limit:
                if len(body) > _SMALL and self._arriving > limits.WAITING_BYTES:
                    cause = "too many large requests are arriving. Try later."
                    raise RefusedError(StatusCode.RESOURCE_EXHAUSTED, cause)
                async with asyncio.timeout_at(min(end, now() + SILENCE_SECONDS)):
                    if (chunk := await anext(chunks, None)) is None:
                        return bytes(body)
                body += chunk
                self._arriving += len(chunk)
        except (ClientDisconnect, TimeoutError):
            raise RefusedError(StatusCode.INVALID_ARGUMENT, "the request was cut short.") from None
        finally:
            self._arriving -= len(body)
        cause = f"the request has {size:,} bytes; the limit is {limit:,}."
        raise RefusedError(StatusCode.INVALID_ARGUMENT, cause)
