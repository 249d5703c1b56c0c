"""Which language a text is in, and how common a word is there. Only `terms` needs to know."""

import gzip
import math
from collections.abc import Sequence
from functools import cache

import regex

from phraselens.text import segment

# The languages that wordfreq has, by their script.
_LANGUAGES = {
    r"\p{Latin}": "en de es fr it pt nl sv da nb fi is pl cs sk sl sh hu ro lt lv tr id fil vi ca",
    r"\p{Cyrillic}": "ru uk bg mk",
    r"\p{Arabic}": "ar fa ur",
    r"\p{Han}\p{Hiragana}\p{Katakana}": "ja zh",
    r"\p{Hangul}": "ko",
    r"\p{Devanagari}": "hi",
    r"\p{Bengali}": "bn",
    r"\p{Tamil}": "ta",
    r"\p{Hebrew}": "he",
    r"\p{Greek}": "el",
}
WITH_FREQUENCIES = frozenset(" ".join(_LANGUAGES.values()).split())
_SCRIPT = regex.compile("|".join(f"([{script}])" for script in _LANGUAGES))
_TELLING_WORDS = 4000  # the commonest of each language
_RAREST_TELLING = 1e-5  # a share of all words


def languages_for(text: str) -> Sequence[str]:
    """Those that are written in the script of its first letter. The most used comes first."""
    letter = _SCRIPT.search(text)
    return _languages_of_script(letter.lastindex - 1) if letter and letter.lastindex else ()


@cache
def _languages_of_script(script: int) -> tuple[str, ...]:
    return tuple([*_LANGUAGES.values()][script].split())


def guess_language(text: str, languages: Sequence[str]) -> tuple[str, float] | None:
    """The likeliest of these, and its lead over the next in log-odds. None if no word tells them apart."""
    if len(languages) < 2:
        return None
    telling = _telling_words(tuple(languages))
    evidence = dict.fromkeys(languages, 0.0)
    for word in segment(text).words:
        for language, weight in telling.get(word, ()):
            evidence[language] += weight
        if "zh" in evidence and (simplified := _simplified(word)) != word:
            evidence["zh"] += dict(telling.get(simplified, ())).get("zh", 0.0)
    best, second, *_ = sorted(languages, key=evidence.__getitem__, reverse=True)
    lead = evidence[best] - evidence[second]
    return (best, lead) if lead else None


@cache
def _telling_words(languages: tuple[str, ...]) -> dict[str, list[tuple[str, float]]]:
    from wordfreq import cB_to_freq, get_frequency_list

    telling: dict[str, list[tuple[str, float]]] = {}
    for language in languages:
        count = 0
        for centibels, words in enumerate(get_frequency_list(language, "small")):
            weight = math.log(cB_to_freq(-centibels) / _RAREST_TELLING)
            count += len(words)
            if count > _TELLING_WORDS or weight <= 0:
                break
            for word in words:
                telling.setdefault(word, []).append((language, weight))
    return telling


def share_of(word: str, language: str | None) -> float:
    """Of all the words in ordinary text. It is 0 for a rare word, and in a language that is not known."""
    from wordfreq import get_frequency_dict
    from wordfreq.preprocess import preprocess_text

    if not language:
        return 0.0
    shares = get_frequency_dict(language, "small")
    if language == "zh":
        return shares.get(_simplified(word), 0.0)
    return shares.get(preprocess_text(word, language), 0.0)  # type: ignore[arg-type]  # it takes a code too


def _simplified(chinese: str) -> str:
    """As wordfreq lists it."""
    return chinese.translate(_simplified_characters())


@cache
def _simplified_characters() -> dict[int, str]:
    """wordfreq's own function for this table imports jieba, which nothing else here needs."""
    import msgpack
    from wordfreq.util import data_path

    with gzip.open(data_path("_chinese_mapping.msgpack.gz")) as file:
        return msgpack.load(file, strict_map_key=False)
