"""Estimates the memory and disk that a store with a given config needs once it is full."""

from dataclasses import dataclass

from solar_stream.config import Config

_RUNTIME_TRAINER = 600 * 2**20  # Python and torch.
_RUNTIME_SERVER = 200 * 2**20  # Python, numba and gRPC.
_REPLAYED_IN_MEMORY, _REPLAYED_ON_DISK = 400, 200  # A query of a few words, and its buckets.
_INDEXED = 700  # A product with a short title and two fields, with its terms and LMDB's overhead.


@dataclass(frozen=True)
class Footprint:
    """Estimates in bytes, with every embedding row trained and the replay buffer full."""

    chunk_memory: int
    trainer_memory: int
    """For one process that trains every chunk."""
    server_memory: int
    checkpoint_disk: int
    index_disk: int


def estimate(config: Config) -> Footprint:
    """Estimate the footprint from the config alone, without opening a store."""
    model, training = config.model, config.training
    rows = model.inputs + model.buckets
    floats = rows * (4 * model.hidden + 20)
    snapshot = rows * (model.hidden + 16)
    chunk = floats + snapshot + training.replay_capacity * _REPLAYED_IN_MEMORY
    checkpoint = floats + snapshot + training.replay_capacity * _REPLAYED_ON_DISK
    # A full one for each day, or one to fall back on. The newest share another, and its deltas
    # grow about as large.
    kept = max(2, config.checkpoints.days) + 2
    by_doc_id = config.products * (16 + 2 * model.chunks)
    return Footprint(
        chunk_memory=chunk,
        trainer_memory=_RUNTIME_TRAINER + model.chunks * chunk,
        server_memory=_RUNTIME_SERVER + model.chunks * (snapshot + 16 * model.inputs) + by_doc_id,
        checkpoint_disk=model.chunks * kept * checkpoint,
        index_disk=config.products * (_INDEXED + 8 * model.chunks),
    )
