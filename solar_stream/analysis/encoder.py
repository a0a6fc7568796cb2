"""A pretrained sentence encoder, which turns a text into a vector of its meaning.

Its libraries are the `semantic` extra, so they are imported only when a model is loaded.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from solar_stream.errors import InputError, UnavailableError, shown
from solar_stream.util.remembering import remembered


class _Published(NamedTuple):
    repository: str
    revision: str
    network: str


MODELS = {
    "english": _Published(
        "Xenova/all-MiniLM-L6-v2",
        "751bff37182d3f1213fa05d7196b954e230abad9",
        "onnx/model_quantized.onnx",
    ),
    "multilingual": _Published(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        "onnx/model_quint8_avx2.onnx",
    ),
}
_TOKENIZER = "tokenizer.json"
_NETWORKS = ("model_quantized.onnx", "model.onnx", "model_quint8_avx2.onnx")
_PRODUCT_TOKENS, _QUERY_TOKENS = 48, 24  # Time grows with the length, and the start says the most.
_ALIGNED = 64


def default_model(language: str) -> str:
    return "english" if language == "en" else "multilingual"


def checked_model(model: str) -> str:
    """Return a model's name as it is, or a model's folder as a full path."""
    if model in MODELS:
        return model
    if not Path(model).is_dir():
        raise InputError(f"the model must be {', '.join(MODELS)} or a folder, not {shown(model)}.")
    _files_in(folder := Path(model).resolve())
    return str(folder)


class Encoder:
    """A network and its tokenizer. It is safe to share between threads, and a call uses one core.

    A text is encoded alone, as a quantised network's output depends on the rest of its batch.
    """

    def __init__(self, model: str, network: Path, tokenizer: Path) -> None:
        import onnxruntime
        import tokenizers

        self.identity = model, xxhash.xxh3_64_hexdigest(network.read_bytes())
        """It has a checksum, as the files in a folder can be replaced."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self._network = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._network.get_inputs()]
        self._tokenizer = tokenizers.Tokenizer.from_file(tokenizer).compile()
        self._cuts = {n: tokenizers.Truncation(n) for n in (_PRODUCT_TOKENS, _QUERY_TOKENS)}
        self.of_query = remembered(lambda text: self._encode(text, _QUERY_TOKENS))
        self.size = len(self.of_query("warm"))

    def of_product(self, text: str) -> NDArray[np.float32]:
        return self._encode(text, _PRODUCT_TOKENS)

    def _encode(self, text: str, tokens: int) -> NDArray[np.float32]:
        """Return the mean of the tokens' vectors at unit length, padded to suit the kernels."""
        cut = self._cuts[tokens]
        found = self._tokenizer.encode(
            text, encode_special_tokens=True, padding=None, truncation=cut
        )
        ids = np.array([found.ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        by_token = self._network.run(None, {name: inputs[name] for name in self._inputs})[0][0]
        total = by_token.reshape(-1, by_token.shape[-1]).sum(axis=0)
        vector = np.zeros(len(total) + -len(total) % _ALIGNED, np.float32)
        vector[: len(total)] = total / np.sqrt(total @ total)
        return vector


_loaded: dict[str, Encoder] = {}


def load(model: str, *, download: bool) -> Encoder:
    """Load a model by its name or its folder, or raise `UnavailableError` with the cause."""
    if loaded := _loaded.get(model):
        return loaded
    try:
        files = _fetched(MODELS[model], download) if model in MODELS else _files_in(Path(model))
        _loaded[model] = loaded = Encoder(model, *files)
        return loaded
    except ImportError:
        cause = "its libraries are not installed. Install solar-stream[semantic]."
    except Exception as error:  # The three libraries share no narrower class.
        cause = str(error).strip().partition("\n")[0]
    raise UnavailableError(f"the semantic matcher cannot load the model {model}: {cause}")


def _fetched(model: _Published, download: bool) -> tuple[Path, Path]:
    import huggingface_hub

    def fetch(name: str) -> Path:
        found = huggingface_hub.hf_hub_download(
            model.repository, name, revision=model.revision, local_files_only=not download
        )
        return Path(found)

    try:
        return fetch(model.network), fetch(_TOKENIZER)
    except (OSError, huggingface_hub.errors.EntryNotFoundError):
        raise UnavailableError(
            f"{model.repository} cannot be downloaded from Hugging Face. To use a copy, see "
            "`solar-stream enable --help`."
            if download
            else "it has not been downloaded yet. `solar-stream train` or `up` does that."
        ) from None


def _files_in(folder: Path) -> tuple[Path, Path]:
    places = [within / name for name in _NETWORKS for within in (folder, folder / "onnx")]
    networks = [place for place in places if place.is_file()]
    if not (networks and (folder / _TOKENIZER).is_file()):
        raise InputError(f"{folder} must hold {_TOKENIZER}, and model.onnx or onnx/model.onnx.")
    return networks[0], folder / _TOKENIZER
