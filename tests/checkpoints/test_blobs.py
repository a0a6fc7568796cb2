import numpy as np
import safetensors.numpy

from solar_stream.checkpoints import blobs

ARRAYS = {
    "odd": np.arange(3, dtype=np.uint8),
    "weights": np.arange(512).astype(np.int8).reshape(4, 128),
    "strided": np.arange(12, dtype=np.float32).reshape(3, 4).T,
    "halves": np.ones(5, np.float16),
    "none": np.empty((0, 8), np.int64),
}


def read(path):
    with path.open("rb") as file:
        return blobs.arrays_in(blobs.mapped(file))


def test_the_safetensors_library_reads_our_files_and_we_read_its(tmp_path):
    blobs.write(ours := tmp_path / "ours", ARRAYS)
    whole = {name: np.ascontiguousarray(array) for name, array in ARRAYS.items()}
    safetensors.numpy.save_file(whole, theirs := tmp_path / "theirs")
    for found in (safetensors.numpy.load_file(ours), read(ours), read(theirs)):
        assert found.keys() == ARRAYS.keys()
        for name, array in ARRAYS.items():
            np.testing.assert_array_equal(found[name], array, strict=True)


def test_weights_start_on_a_cache_line(tmp_path):
    blobs.write(path := tmp_path / "blob", ARRAYS)
    assert read(path)["weights"].ctypes.data % 128 == 0
    assert all(array.flags.aligned for array in read(path).values())
