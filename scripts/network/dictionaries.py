"""The nouns of each language, with the class of each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from network.sets import lines_of
from network.wordnet import CLASS_OF_GROUP, CLASSES, CONCRETE, EMPTY, NAME_CLASSES, UNCLEAR, WordNet
from phraselens.proposing.network.hashing import WordHashes, joined
from phraselens.proposing.network.lexicon import LONGEST_PHRASE, Listed, key_of, stem_hashes
from phraselens.text import segment

_SHARED = {"hbs": ("hr", "sr", "bs"), "nb": ("nb", "no"), "zh_Hant": ("zh",), "id": ("id", "ms")}
# A compound is one word that ends with its head, which has at least so many characters.
_SHORTEST_HEAD = dict.fromkeys(("de", "nl", "sv", "da", "nb", "no", "fi", "et", "hu", "is", "af"), 4)
_SHORTEST_HEAD |= {"ja": 1, "zh": 1, "ko": 2}
_UNINFLECTED = ("en", "ja", "zh", "ko", "th", "vi")  # or with rules of their own
_KOREAN_PARTICLES = "에서는 에서 에게 으로 까지 부터 에는 들이 들을 들 이 가 은 는 을 를 의 에 로 와 과 도".split()  # noqa: SIM905
# Nouns that denote nothing by themselves, beside those that WordNet's senses tell.
EMPTY_NOUNS = {
    language: frozenset(nouns.split())
    for language, nouns in {
        "en": "way thing kind sort type part fact case example matter rest end number amount percent lot bit couple "
        "half time front side top bottom middle beginning majority total stuff regard addition bunch plenty one other "
        "something nothing anything everything someone anyone everyone thank course instance term variety dozen piece",
        "de": "mal art teil ende fall beispiel sache ding stück prozent uhr anfang weise",
        "es": "vez veces cosa tipo parte manera forma caso poco par lado",
        "fr": "fois chose sorte partie façon manière cas peu côté",
        "hi": "बार तरह बात साल दिन समय चीज़ रूप तौर कारण वजह बाद दौरान ओर तरफ",
        "ja": "こと もの とき 時 ため よう ところ うち "
        "年 月 日 方 中 前 後 上 下 間 きょう さん 分 回 度 "
        "場合 毎晩 そば 数",
        "ko": "때 것 번 날 년 다음 후 전 중 경우 정도 때문 옆 위 아래",
        "zh": "年 月 日 时 時 时候 時候 中 上 下 后 後 前 内 次 种 種 个 個 方面 东西 東西",
    }.items()
}
# WordNet's counts are from books and news, which mention fewer objects than users do.
_PREFERENCES = dict.fromkeys(CONCRETE, 2.0) | dict.fromkeys(NAME_CLASSES, 0.2) | {EMPTY: 1.5}


class Entry(NamedTuple):
    lemma: str
    words: tuple[str, ...]
    noun_class: str
    popularity: float  # how many languages have a word for it


class Dictionary:
    def __init__(self, language: str, entries: Sequence[Entry], singulars: dict[str, str]) -> None:
        self.language = language
        self.entries = entries
        self._singulars = singulars if language == "en" else {}
        self._classes = {"".join(x.words): x.noun_class for x in entries if len(x.words) == 1}
        self._without_last_letter = {word[:-1]: x for word, x in self._classes.items() if len(word) > 3}
        self.phrases = _listed([(key, x.noun_class, 1.0) for key, x in _with_phrase_keys(entries)])

    def class_of(self, word: str) -> str | None:
        """Of the word, or else of what it seems to be an inflection or a compound of."""
        for stem in self._stems_of(word):
            if stem in EMPTY_NOUNS.get(self.language, ()):
                return EMPTY
            if found := self._classes.get(stem):
                return found
            if self.language not in _UNINFLECTED and stem in self._without_last_letter:
                return self._without_last_letter[stem]
        shortest_head = _SHORTEST_HEAD.get(self.language, len(word))
        heads = (word[start:] for start in range(1, len(word) - shortest_head + 1))
        found = next(filter(None, map(self._classes.get, heads)), None)
        return found if found in (*CONCRETE, "person", "place") else None

    def _stems_of(self, word: str) -> list[str]:
        """The likeliest first."""
        if self.language == "en" and word.endswith("s") and not word.endswith("ss"):
            return [self._singulars.get(word, word[:-1]), word[:-2], word[:-3] + "y", word]
        if self.language == "en":
            return [self._singulars.get(word, word), word]
        if self.language == "ko":
            return [word, *(word.removesuffix(x) for x in _KOREAN_PARTICLES if word.endswith(x))]
        if self.language in _UNINFLECTED:
            return [word]
        shortest = 4 if word.isascii() else 3
        return [word, *(word[:-suffix] for suffix in (1, 2, 3) if len(word) - suffix >= shortest)]


def read_entries(data: Path, wordnet: WordNet) -> dict[str, list[Entry]]:
    """By language."""
    rows = {path.name: [x.split("\t") for x in lines_of(path)] for path in sorted((data / "lexicon").glob("*.tsv.xz"))}
    newer_english = rows.pop("en-oewn.tsv.xz")
    popularity = Counter(x for name in rows if "wikt" in name for x in {row[0][:8] for row in rows[name]})
    uses_of_synset = Counter[str]()
    for (_, offset), count in wordnet.uses.items():
        uses_of_synset[offset] += count

    senses: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for name, pairs in rows.items():
        language = name.partition("-")[0]
        for synset, lemma, *_ in pairs if language != "en" else ():
            weight = (1 + popularity[synset[:8]] + uses_of_synset[synset[:8]]) ** 0.7
            for each in _SHARED.get(language, [language]):
                senses[each][lemma][synset[:8]] += weight
    for offset, synset in wordnet.nouns.items():
        for lemma in synset.lemmas:
            rank = wordnet.senses[lemma.lower()].index(offset)
            senses["en"][lemma][offset] += (1 + wordnet.uses[lemma.lower(), offset]) ** 0.7 / (1 + rank)

    entries = {language: list(_entries(lemmas, wordnet, popularity)) for language, lemmas in senses.items()}
    known = {entry.words for entry in entries["en"]}
    for _, group, lemma in newer_english:
        if lemma.islower() and (words := tuple(segment(lemma).words)) not in known and words:
            entries["en"].append(Entry(lemma, words, CLASS_OF_GROUP.get(group, "other"), 1))
    return entries


def _entries(senses: dict[str, Counter[str]], wordnet: WordNet, popularity: Counter[str]) -> Iterator[Entry]:
    spellings = defaultdict(list)
    for lemma in senses:
        spellings[tuple(segment(lemma).words)].append(lemma)
    for words, lemmas in spellings.items():
        votes = Counter[str]()
        offsets = [(offset, weight) for x in lemmas for offset, weight in senses[x].items() if offset in wordnet.nouns]
        for offset, weight in offsets:
            noun_class = wordnet.classes[offset]
            votes[noun_class] += weight * _PREFERENCES.get(noun_class, 1)
        if votes and 0 < len(words) <= LONGEST_PHRASE:
            yield Entry(max(lemmas), words, _winner(votes), max(popularity[offset] for offset, _ in offsets))


def _winner(votes: Counter[str]) -> str:
    [(noun_class, count)] = votes.most_common(1)
    return noun_class if count > 0.5 * votes.total() else UNCLEAR


def merged(entries: dict[str, list[Entry]]) -> tuple[Listed, Listed]:
    """The single words and the phrases of all languages. Where languages disagree, English counts for more."""
    nouns, phrases = [], []
    for language, listed in entries.items():
        weight = 2.5 if language == "en" else 1.0
        single = [entry for entry in listed if len(entry.words) == 1]
        keys = key_of(WordHashes([entry.words[0] for entry in single]).whole).tolist()
        nouns += [(key, entry.noun_class, weight) for key, entry in zip(keys, single, strict=True)]
        phrases += [(key, entry.noun_class, weight) for key, entry in _with_phrase_keys(listed)]
    return _listed(nouns), _listed(phrases)


def _with_phrase_keys(entries: Sequence[Entry]) -> Iterator[tuple[int, Entry]]:
    for length in range(2, LONGEST_PHRASE + 1):
        phrases = [entry for entry in entries if len(entry.words) == length]
        hashes = stem_hashes([entry.words[0] for entry in phrases])
        for place in range(1, length):
            hashes = joined(hashes, stem_hashes([entry.words[place] for entry in phrases]))
        yield from zip(key_of(hashes).tolist(), phrases, strict=True)


def _listed(ballots: Iterable[tuple[int, str, float]]) -> Listed:
    votes: dict[int, Counter[str]] = defaultdict(Counter, {0: Counter({UNCLEAR: 1})})  # so that it is never empty
    for key, noun_class, weight in ballots:
        votes[key][noun_class] += weight
    keys = sorted(votes)
    return Listed(np.array(keys, np.uint32), np.array([CLASSES.index(_winner(votes[key])) for key in keys], np.uint8))
