"""The groups of options that commands share, each able to open what it describes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import phraselens
from phraselens.cli import unused
from phraselens.cli.process import Run
from phraselens.defaults import CLIP_MODEL, KINDS, MODEL, SCORER
from phraselens.errors import UsageError
from phraselens.output.choosing import choose_format

if TYPE_CHECKING:
    from phraselens.output.destination import Destination

_SOURCES = "sample, a name given to index, or a web source: bing, commons, searxng, google."
_MODELS = "a timm name, torchvision:NAME or a folder (also +broad), clip:VOCABULARY, watson:PATH, watson-like:PATH."
_SCORERS = f"fused, paper, clip, npmi, or a file from fit; by default {SCORER}."
Texts = Annotated[list[str] | None, Argument(metavar="[TEXT]...", help="Sentences, or - for standard input.")]
_SOURCE = Option("--source", metavar="NAME", help=f"Repeatable, in order of preference: {_SOURCES}")
SourceNames = Annotated[list[str], _SOURCE]
OptionalSources = Annotated[list[str] | None, _SOURCE]
ImagePaths = Annotated[list[Path] | None, Argument(metavar="[PATH]...", help="Images or folders; - reads a list.")]
WholeSource = Annotated[str | None, Option("--source", metavar="NAME", help="All the images of this source instead.")]
TextModel = Annotated[
    str, Option(metavar="NAME", help="For fit and its files, an encoder: clip, multilingual, a CLIP model or a folder.")
]
Kinds = Annotated[
    list[str] | None, Option("--kind", metavar="NAME", help=f"Repeatable: keep only these. {', '.join(KINDS)}.")
]
ModelName = Annotated[str, Option("--model", metavar="NAME", help=f"The labeler: {_MODELS}")]
ModelNames = Annotated[list[str] | None, Option("--model", metavar="NAME", help=f"Repeatable: {_MODELS}")]
ScorerName = Annotated[str | None, Option("--scorer", metavar="NAME", help=f"One of {_SCORERS}")]
ScorerNames = Annotated[list[str] | None, Option("--scorer", metavar="NAME", help=f"Repeatable: {_SCORERS}")]
Images = Annotated[int | None, Option(metavar="N", help="Images a span; 5 by default.")]
Encoding = Annotated[str, Option(metavar="NAME", help="The encoding of text files without a byte-order mark.")]
Offline = Annotated[bool, Option("--offline", help="Open no socket. HF_HUB_OFFLINE=1 does the same.")]
ShardSpec = Annotated[str | None, Option("--shard", metavar="I/N", help="Do part I (from 0) of N; see merge.")]
Top = Annotated[str | None, Option(metavar="K|all", help="How many spans a sentence: all; for paper, clip and npmi 1.")]
MinScore = Annotated[float | None, Option(metavar="X", help="Leave out spans that score less; fused has a default.")]
NoisyLabels = Annotated[str | None, Option(metavar="A,B", help="Labels or WordNet ids to penalise; '' for none.")]
LabelerOfRun = Annotated[
    str | None, Option("--model", metavar="NAME", help="The labeler, if its classes are not ImageNet-1k.")
]
Differences = Annotated[bool, Option("--differences", help="Give the paired difference of each two rows instead.")]


def parse_top(top: str | None) -> int | str:
    if top is None:
        return "auto"
    if top == "all":
        return top
    if not (top.isascii() and top.isdigit()):
        raise UsageError("--top takes a number from 1, or `all`.")
    return int(top)


def parse_noisy(labels: str | None) -> Sequence[str]:
    from phraselens_models.catalog.tables import NOISY_LABELS

    return NOISY_LABELS if labels is None else [name.strip() for name in labels.split(",") if name.strip()]


def listed_paths(paths: list[Path] | None, encoding: str) -> list[Path]:
    from phraselens.inputs.lines import STDIN, sound_lines

    if paths == [STDIN]:
        return [Path(line.text) for line in sound_lines(STDIN, encoding) if line.text.strip()]
    return paths or []


def model_inputs(*names: str | None) -> list[Path]:
    """The user's files that these model names read."""
    paths = [
        Path(name.partition(":")[2]) for name in names if name and name.startswith(("clip:", "watson:", "watson-like:"))
    ]
    return [file for path in paths for file in (path.rglob("*.json") if path.is_dir() else [path])]


def caption_files() -> list[str]:
    """Those of every collection in this run's stores, which no output may replace."""
    from phraselens.sources.collection.index_files import caption_tables
    from phraselens.store.folder import store_folder

    return [*caption_tables(*map(store_folder, Run.stores))]


@dataclass
class Storage:
    store: Annotated[
        Path | None, Option(metavar="DIR", envvar="PHRASELENS_STORE", help="The store; by default in your data folder.")
    ] = None
    base_store: Annotated[Path | None, Option(metavar="DIR", help="A store to read without locks and not write.")] = (
        None
    )

    @cached_property
    def opened(self) -> "phraselens.Store":
        return Run.cleanup.enter_context(phraselens.Store(self.store, self.base_store))


@dataclass
class Output:
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write here; the file appears only when whole.")
    ] = None
    form: Annotated[
        str | None, Option("--format", metavar="NAME", help="By default from -o's suffix, or a table on a terminal.")
    ] = None

    def choose(self, *forms: str) -> str:
        """The format to write. The first of `forms` is the default off a terminal."""
        return choose_format(self.output, self.form, forms)

    def open(self, inputs: Iterable[Path | str] = (), form: str = "text") -> AbstractContextManager["Destination"]:
        from phraselens.output.destination import open_destination

        return open_destination(self.output, [*inputs, *caption_files()], form)

    def write(self, rows: Iterable[Mapping[str, Any]], form: str, inputs: Iterable[Path | str] = ()) -> None:
        from phraselens.output.formats import write_rows

        with self.open(inputs) as destination:
            write_rows(rows, form, destination)


@dataclass
class Input:
    files: Annotated[
        list[Path] | None, Option("--input", "-i", metavar="FILE", help="Repeatable: a file of sentences, or -.")
    ] = None
    input_format: Annotated[
        str | None, Option(metavar="NAME", help="text, jsonl, csv, tsv, parquet or conll; by default from the suffix.")
    ] = None
    text_column: Annotated[str | None, Option(metavar="NAME", help="By default text, sentence or caption.")] = None
    id_column: Annotated[str | None, Option(metavar="NAME", help="By default id, else the line number.")] = None
    split_sentences: Annotated[bool, Option("--split-sentences", help="Take each record for prose.")] = False
    encoding: Encoding = "utf-8"

    def sentences(self, texts: Sequence[str] | None = None) -> Iterator["phraselens.Sentence"]:
        from phraselens.inputs.sentences import split_records

        if texts == ["-"] and not self.files:
            texts, self.files = None, [Path("-")]
        if bool(texts) == bool(self.files):
            raise UsageError("Give sentences either as arguments or with -i FILE (-i - reads standard input).")
        if texts:
            unused.refuse(unused.COLUMNS, "for sentences that are given as arguments")
            given = (phraselens.Sentence(text, number) for number, text in enumerate(texts, 1) if text.strip())
            return split_records(given) if self.split_sentences else given
        columns = {"text_column": self.text_column, "id_column": self.id_column, "form": self.input_format}
        return phraselens.read_sentences(
            *self.files or (), encoding=self.encoding, split=self.split_sentences, **columns
        )

    def estimated_count(self) -> int | None:
        """How many sentences to expect, where counting lines tells."""
        files = self.files or []
        by_line = all(path.is_file() and path.suffix in (".txt", ".jsonl", ".csv", ".tsv") for path in files)
        if not by_line or self.split_sentences or self.input_format or sum(p.stat().st_size for p in files) > 1 << 30:
            return None
        count = 0
        for path in files:
            with path.open("rb") as file:
                count += sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))
        return count


@dataclass
class Spans:
    min_words: Annotated[int | None, Option(metavar="N", help="The shortest span: 1 for fused, else 2.")] = None
    max_words: Annotated[
        int | None, Option(metavar="N", help="The longest: 8 for fused; else no limit, or 6 on the web.")
    ] = None
    exhaustive: Annotated[bool, Option("--exhaustive", help="Also search spans that hold a phrase without hits.")] = (
        False
    )

    def rules(self) -> "phraselens.SpanRules":
        return phraselens.SpanRules(**asdict(self))


@dataclass
class Scoring:
    images: Images = None
    weights: Annotated[str | None, Option(metavar="A,B,C", help="Of x1, x2 and x3; by default 0.5,0.1,0.4.")] = None
    noisy_labels: NoisyLabels = None

    def scorers(self, names: Sequence[str] | None, model: str | None = None) -> dict[str, "phraselens.Scorer"]:
        """With no name, the default one."""
        from phraselens.workspace import open_scorers

        try:
            weights = None if self.weights is None else [float(weight) for weight in self.weights.split(",")]
        except ValueError:
            raise UsageError("--weights takes three numbers, such as 0.5,0.1,0.4.") from None
        return open_scorers(names or [], model, self.images, weights)


@dataclass
class Web:
    endpoint: Annotated[str | None, Option(metavar="URL", help="Replaces the web service's origin.")] = None
    engines: Annotated[str | None, Option(metavar="A,B", help="The engines that SearXNG is to ask.")] = None
    contact: Annotated[
        str | None, Option(metavar="EMAIL", help="Sent in the User-Agent. Also $PHRASELENS_CONTACT.")
    ] = None
    rate: Annotated[float | None, Option(metavar="N", help="Search requests a second; 0 lifts the limit.")] = None
    connections: Annotated[
        int | None, Option(metavar="N", min=1, help="Searches at a time, and twice the downloads.")
    ] = None
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="For a whole transfer: 10 a search, 30 a download.")
    ] = None
    refresh: Annotated[bool, Option("--refresh", help="Search again; an answer is replaced only on success.")] = False
    max_queries: Annotated[int | None, Option(metavar="N", help="Stop after N new queries.")] = None

    def options(self, sources: Sequence[str] | None) -> "phraselens.WebOptions":
        unused.check_web_options(sources)
        return phraselens.WebOptions(**asdict(self))


@dataclass
class Device:
    device: Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")] = "auto"
    precision: Annotated[str, Option(metavar="NAME", help="auto, fp32, bf16, fp16 or int8.")] = "auto"
    batch_size: Annotated[int | None, Option(metavar="N", help="Images a batch; by default to suit the device.")] = None
    workers: Annotated[int | None, Option(metavar="N", help="Inference or decoding threads; one a core.")] = None
    compile: Annotated[bool, Option("--compile", help="Use torch.compile, with CUDA graphs on a GPU.")] = False
    gpu_decode: Annotated[bool, Option("--gpu-decode", help="Decode and resize JPEG files on the GPU.")] = False
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Run the models on this Ray cluster.")] = None
    offline: Offline = False

    def arguments(self) -> dict[str, Any]:
        """These options as the Python API takes them."""
        fields = asdict(self)
        named = {name: fields.pop(name) for name in ("clip_model", "offline") if name in fields}
        return named | {"runtime": phraselens.Runtime(**fields)}


@dataclass
class Hardware(Device):
    clip_model: Annotated[
        str, Option(metavar="NAME", help="An open_clip hub repository, ARCHITECTURE:PRETRAINED or a folder.")
    ] = CLIP_MODEL


@dataclass
class Method:
    """Everything that an Extractor is made from, but its source, labeler and scorer."""

    spans: Spans
    scoring: Scoring
    web: Web
    hardware: Hardware
    storage: Storage
    text_model: TextModel = "auto"

    def extractor(
        self,
        source: Sequence[str] | None,
        scorers: Mapping[str, "phraselens.Scorer"],
        models: Sequence[str] = (MODEL,),
        encoding: str = "utf-8",
    ) -> "phraselens.Extractor":
        """One with the first of the run's scorers and labelers."""
        extractor = phraselens.Extractor(
            source,
            scorer=next(iter(scorers.values())),
            text_model=self.text_model,
            model=models[0],
            rules=self.spans.rules(),
            noisy_labels=parse_noisy(self.scoring.noisy_labels),
            store=self.storage.opened,
            web=self.web.options(source),
            encoding=encoding,
            **self.hardware.arguments(),
        )
        if not extractor.source.traits.has_pictures:
            unused.refuse(unused.PICTURES, "without a --source that has pictures")
        unused.check_scorer_options(scorers.values())
        unused.check_clip_model(models, embeds=any(scorer.needs.embeddings for scorer in scorers.values()))
        return extractor
