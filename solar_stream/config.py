"""A store's settings: their defaults, their ranges, and the file that holds them."""

import difflib
import hashlib
import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import Field, asdict, dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, Self

from solar_stream import limits
from solar_stream.errors import InputError, StoreError, check_format, shown

FORMAT = 2
ANALYSIS_VERSION = 2
"""The version of `analysis.analyzer`, on which every trained network depends."""
FORMAT_1_LANGUAGE = "format 1"
"""Stands for the text analysis of version 1, which had no language."""
DEFAULT_LANGUAGE = "en"
DEFAULT_PRODUCTS = 100_000

_LANGUAGES = """
none aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de
dv dz ee el en eo es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id
ie ig ii ik io is it iu ja jv ka kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu
lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl nn no nr nv ny oc oj om or os pa pi pl ps pt qu
rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su sv sw ta te tg th ti tk tl tn to tr
ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu
"""
_SEEDS = 2**32 - 1  # The highest seed.
_KAFKA_NAME = r"[A-Za-z0-9_-][A-Za-z0-9._-]{0,199}", "a name of letters, digits and ._-"
_ADDRESS = r"[\w.:\[\]-]+:\d{1,5}"
_SERVERS = rf"({_ADDRESS}(,{_ADDRESS})*)?", "HOST:PORT, or several with commas between"
_LOCATION = r"|/.+|s3://[\w.-]+(/[\w.=-]+)*/?", "s3://BUCKET/PREFIX, or a folder's full path"


def _number(default: float, low: float, high: float) -> Any:
    return field(default=default, metadata={"range": (low, high)})


def _text(default: str, form: tuple[str, str]) -> Any:
    return field(default=default, metadata={"form": form})


def _choice(*choices: str) -> Any:
    return _text(choices[0], ("|".join(choices), f"one of {', '.join(choices)}"))


@dataclass(frozen=True)
class ModelSettings:
    """The shape of SOLAR's networks. Only a rebuild changes it."""

    chunks: int = _number(8, 1, 64)
    buckets: int = _number(4_096, 2, 2**20)
    inputs: int = _number(2**17, 16, 2**26)
    hidden: int = _number(128, 2, 16_384)
    seed: int = _number(0, 0, _SEEDS)


@dataclass(frozen=True)
class TrainingSettings:
    """How SOLAR's chunks learn, and how often they publish checkpoints."""

    batch: int = _number(256, 1, 4_096)
    negatives: int = _number(128, 1, 2**20)
    embedding_rate: float = _number(0.3, 1e-6, 10.0)
    output_rate: float = _number(0.06, 1e-6, 10.0)
    replays: int = _number(3, 0, 100)
    replay_capacity: int = _number(100_000, 1, 10**8)
    title_share: float = _number(0.0, 0.0, 0.5)
    checkpoint_seconds: float = _number(10.0, 0.05, 86_400.0)
    checkpoint_events: int = _number(200_000, 1, 10**12)
    checkpoints_kept: int = _number(3, 2, 10_000)


@dataclass(frozen=True)
class ClickSettings:
    """How fast click counts decay, and how many queries, products and searches are kept."""

    half_life_days: float = _number(30.0, 0.001, 1e6)
    queries: int = _number(1_000_000, 1, 10**10)
    products: int = _number(1_000_000, 1, 10**10)
    searches: int = _number(1_000_000, 1, 10**10)


@dataclass(frozen=True)
class RankerSettings:
    """How many recent events the ranker is fitted to, and how often."""

    examples: int = _number(4_000, 0, 100_000)
    seconds: float = _number(60.0, 0.05, 86_400.0)


@dataclass(frozen=True)
class BuilderSettings:
    """How often the tree and ELIAS are built, from what, and on how many threads."""

    seconds: float = _number(3_600.0, 0.05, 1e9)
    events: int = _number(2_000_000, 1, 10**8)
    titles: str = _choice("auto", "always", "never")
    threads: int = _number(0, 0, 1_024)


@dataclass(frozen=True)
class TreeSettings:
    """The tree matcher's beam width, leaf size and pruning threshold."""

    beam: int = _number(10, 1, limits.BEAM)
    leaf: int = _number(100, 2, 1_000)
    threshold: float = _number(0.1, 0.0, 10.0)


@dataclass(frozen=True)
class EliasSettings:
    """The shape, training and beam width of the ELIAS matcher."""

    beam: int = _number(20, 1, limits.BEAM)
    cluster: int = _number(100, 2, 1_000)
    edges: int = _number(4, 1, 100)
    first_epochs: int = _number(4, 1, 1_000)
    second_epochs: int = _number(4, 0, 1_000)
    threshold: float = _number(0.1, 0.0, 1.0)
    reranked: int = _number(100, 0, 1_000)


@dataclass(frozen=True)
class SearchSettings:
    """How a search boosts new products and explores, and when it leaves out a stale chunk."""

    new_product_boost: float = _number(1.0, 0.0, 20.0)
    exploration: float = _number(0.2, 0.0, 1.0)
    stale_seconds: float = _number(300.0, 0.0, 1e9)


@dataclass(frozen=True)
class KafkaSettings:
    """The Kafka brokers and topics of the log. With no servers, the store uses the embedded log."""

    servers: str = _text("", _SERVERS)
    products_topic: str = _text("solar-products", _KAFKA_NAME)
    events_topic: str = _text("solar-events", _KAFKA_NAME)
    group_prefix: str = _text("solar", _KAFKA_NAME)
    partitions: int = _number(4, 1, 10_000)
    replication: int = _number(0, 0, 100)
    timeout_seconds: float = _number(10.0, 1.0, 600.0)
    security: str = _choice("PLAINTEXT", "SSL", "SASL_SSL", "SASL_PLAINTEXT")
    sasl_mechanism: str = _choice(
        "SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN", "OAUTHBEARER", "AWS_MSK_IAM"
    )


@dataclass(frozen=True)
class CheckpointSettings:
    """Where checkpoints are kept, and their timing.

    With no location, they are in the store's own folder.
    """

    location: str = _text("", _LOCATION)
    days: int = _number(2, 0, 1_000)
    clicks_seconds: float = _number(3_600.0, 0.05, 1e9)
    lease_seconds: float = _number(30.0, 1.0, 3_600.0)
    timeout_seconds: float = _number(10.0, 1.0, 600.0)


@dataclass(frozen=True)
class Config:
    """A store's id and settings, as config.json holds them.

    Each setting is described in docs/configuration.md.
    """

    store_id: str
    products: int
    """The catalog size that the model was chosen for."""
    seeds: tuple[int, ...]
    """The hash seed of each chunk."""
    model: ModelSettings
    training: TrainingSettings
    clicks: ClickSettings
    ranker: RankerSettings
    builder: BuilderSettings
    tree: TreeSettings
    elias: EliasSettings
    search: SearchSettings
    kafka: KafkaSettings
    checkpoints: CheckpointSettings
    language: str = DEFAULT_LANGUAGE
    former_languages: tuple[str, ...] = ()
    """Those that the store has had, oldest first. The click counts may still have their keys."""

    @property
    def catalog_language(self) -> str:
        """The language of the lexical index, which never keeps the analysis of version 1."""
        return "none" if self.language == FORMAT_1_LANGUAGE else self.language

    @cached_property
    def model_id(self) -> str:
        """An id derived from everything that a trained network and a bucket index depend on."""
        model, first = self.model, self.language == FORMAT_1_LANGUAGE
        analysis = 1 if first else [ANALYSIS_VERSION, self.language]
        identity = [model.buckets, model.inputs, model.hidden, self.seeds, analysis]
        digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()
        return f"k{model.chunks}-b{model.buckets}-{digest[:12]}"

    @classmethod
    def sized_for(
        cls, products: int, settings: Mapping[str, object], language: str = DEFAULT_LANGUAGE
    ) -> Self:
        """Return a new store's config, with a model sized for this many products.

        `settings`, such as {"model.chunks": 16}, override the sizing.
        """
        limits.whole_number("the number of products", products, 1, 2**32 - 1)
        sections = _sections(_sizing(products) | dict(settings))
        model = sections["model"]
        seeds = tuple(_chunk_seed(model.seed, chunk) for chunk in range(model.chunks))
        return cls(os.urandom(16).hex(), products, seeds, **sections, language=_language(language))

    def changed(self, settings: Mapping[str, object]) -> Self:
        """Return a copy with these settings changed. The model's own settings are refused."""
        if fixed := [name for name in settings if name.startswith("model.")]:
            raise InputError(f"only `solar-stream rebuild` can change {fixed[0]}.")
        return replace(self, **_sections(self._settings() | dict(settings)))

    def foreign_kafka(self, settings: Mapping[str, object], topics: Sequence[str]) -> KafkaSettings:
        """Return the Kafka settings for reading topics that someone else owns.

        They start from the store's own, or from the defaults if `settings` name other brokers.
        """
        if other := [name for name in settings if not name.startswith("kafka.")]:
            raise InputError(f"only kafka settings apply here, not {shown(other[0])}.")
        for topic in topics:
            _checked("a topic", _SETTINGS["kafka.events_topic"], topic)
        own = settings.get("kafka.servers", self.kafka.servers) == self.kafka.servers
        base = self if own else replace(self, kafka=KafkaSettings())
        if not (kafka := base.changed(settings).kafka).servers:
            raise InputError("this store's log is not on Kafka, so give --kafka HOST:PORT.")
        return kafka

    def resized(
        self, products: int, settings: Mapping[str, object], language: str | None = None
    ) -> Self:
        """Return this store's config with a new model, for this many products and any language.

        Settings that a user had chosen are kept, except the numbers of chunks and buckets.
        """
        if local := [name for name in settings if not name.startswith(_REBUILT)]:
            raise InputError(f"a rebuild does not change {shown(local[0])}; edit config.json.")
        before = {name: f.default for name, f in _SETTINGS.items()} | _sizing(self.products)
        chosen = {name: v for name, v in self._settings().items() if v != before[name]}
        for name in ("model.chunks", "model.buckets"):
            chosen.pop(name, None)
        chosen["model.seed"] = (self.model.seed + 1) % 2**32  # So that the model's id is new.
        language = self.language if language is None else _language(language)
        former = self.former_languages + (self.language,) * (language != self.language)
        sized = self.sized_for(products, chosen | dict(settings))
        return replace(sized, store_id=self.store_id, language=language, former_languages=former)

    def following(self, rebuilt: "Config") -> Self:
        """Return this node's config with the model that a rebuild has switched to.

        The training and click settings come from the rebuild too.
        """
        names = ("products", "seeds", "language", "former_languages", *_REBUILT)
        return replace(self, **{name: getattr(rebuilt, name) for name in names})

    def _settings(self) -> dict[str, object]:
        return {name: attrgetter(name)(self) for name in _SETTINGS}

    def to_json(self) -> str:
        versions = {"format": FORMAT, "text_analysis": ANALYSIS_VERSION}
        return json.dumps(versions | asdict(self), indent=2) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes, where: str) -> Self:
        """Parse and check a stored config. `where` names its file in errors."""
        try:
            stored = json.loads(text)
            check_format(where, stored.pop("format"), FORMAT)
            check_format(f"{where}'s text analysis", stored.pop("text_analysis"), ANALYSIS_VERSION)
            identity = stored.pop("store_id"), stored.pop("products")
            seeds = tuple(limits.whole_number("a seed", s, 0, _SEEDS) for s in stored.pop("seeds"))
            language = stored.pop("language", FORMAT_1_LANGUAGE)
            former = tuple(stored.pop("former_languages", ()))
            if wrong := {language, *former} - {FORMAT_1_LANGUAGE, *_LANGUAGES.split()}:
                raise ValueError(f"there is no language {shown(wrong.pop())}.")
            flat = {f"{s}.{name}": v for s, values in stored.items() for name, v in values.items()}
            config = cls(
                *identity, seeds, **_sections(flat), language=language, former_languages=former
            )
        except KeyError as error:
            raise StoreError(f"{where} is damaged: {error} is missing.") from None
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise StoreError(f"{where} is not valid: {error}") from None
        if len(seeds) != config.model.chunks:
            raise StoreError(f"{where} has {len(seeds)} seeds for {config.model.chunks} chunks.")
        return config


_SECTIONS: dict[str, Any] = {f.name: f.type for f in fields(Config) if is_dataclass(f.type)}
_REBUILT = ("model", "training", "clicks")
_SETTINGS = {f"{name}.{f.name}": f for name, kind in _SECTIONS.items() for f in fields(kind)}


def _sizing(products: int) -> dict[str, object]:
    """Return the settings that suit a catalog of this size.

    The number of buckets runs from 1,024 for 10,000 products to about the SOLAR paper's 30,000 for
    1.67 million.
    """
    buckets = 2 ** round(math.log2(1_024 * (products / 10_000) ** (2 / 3)))
    large = products > 500_000
    # A long tail of products has a long tail of queries, which are forgotten unless they are kept.
    long_tail = {"training.replays": 2, "training.replay_capacity": min(4 * products, 1_000_000)}
    return {
        "model.chunks": 16 if large else 8,
        "model.buckets": min(max(buckets, 256), 65_536),
        "model.inputs": 2**19 if large else 2**17,
        "model.hidden": 128 if products >= 2_000 else 64,
        "training.checkpoint_seconds": 60.0 if large else 10.0,
        "clicks.products": min(max(1_000_000, 4 * products), 10**10),
    } | (long_tail if products > 150_000 else {})


def _language(code: object) -> str:
    """Check a language's code. A region, as in "de-CH", is dropped."""
    found = re.fullmatch(r"([a-z]+)([-_][a-z]{2,4})?", str(code).strip().lower())
    if not (isinstance(code, str) and found and found[1] in _LANGUAGES.split()):
        raise InputError(
            f"the language must be an ISO 639-1 code such as en, de or ja, or none, not "
            f"{shown(code)}."
        )
    return found[1]


def _chunk_seed(seed: int, chunk: int) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed}:{chunk}".encode()).digest()[:4])


def _sections(settings: Mapping[str, object]) -> dict[str, Any]:
    values: dict[str, dict[str, object]] = {name: {} for name in _SECTIONS}
    for name, value in settings.items():
        if name not in _SETTINGS:
            close = [known for known in _SETTINGS if known.endswith(f".{name}")]
            close = close or difflib.get_close_matches(str(name), _SETTINGS, 1)
            hint = f" Did you mean {close[0]}?" if close else " See docs/configuration.md."
            raise InputError(f"there is no setting {shown(name)}.{hint}")
        section, key = name.split(".")
        values[section][key] = _checked(name, _SETTINGS[name], value)
    sections = {name: kind(**values[name]) for name, kind in _SECTIONS.items()}
    if sections["kafka"].products_topic == sections["kafka"].events_topic:
        raise InputError("the products topic and the events topic must differ.")
    if sections["checkpoints"].location and not sections["kafka"].servers:
        raise InputError("hosts that share checkpoints must share the log too. Give --kafka.")
    return sections


def _checked(name: str, setting: Field[Any], value: Any) -> object:
    """Check a value and return it in the setting's type.

    Text is converted, as that is what the command line gives.
    """
    kind: Any = setting.type
    if kind is str:
        pattern, form = setting.metadata["form"]
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            if "@" in str(value):  # What comes before it may be a password, so it is not shown.
                raise InputError(f"{name} must be {form}. Credentials go in the environment.")
            raise InputError(f"{name} must be {form}, not {shown(value)}.")
        return value
    low, high = setting.metadata["range"]
    try:
        number = kind(value) if isinstance(value, str) else value
    except ValueError:
        number = None
    if type(number) not in (int, kind) or not low <= number <= high:
        noun = "a whole number" if kind is int else "a number"
        raise InputError(f"{name} must be {noun} from {low:,} to {high:,}, not {shown(value)}.")
    return kind(number)
