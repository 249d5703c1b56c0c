"""Whether a sentence is for the English encoder. Where that is unclear it is, which saves a download."""

import pycld2
import regex

from phraselens.text import Words

_OTHER_SCRIPT = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)
_UNREADABLE = regex.compile(r"[\p{C}\ufffd]")  # CLD2 refuses control characters
_LINK_OR_TAG = regex.compile(r"(?<!\S)(https?:|www\.|[@#])\S+")
_PLAIN_WORD = regex.compile(r"\b\p{Ll}{2,}\b")  # names say little about the language around them
_ENGLISH_ONLY = frozenset(("the", "and", "with", "that", "this", "from", "you", "they", "there", "have"))


def is_english(words: Words) -> bool:
    if not words.text.isascii():
        in_other_scripts = sum(1 for word in words.words if _OTHER_SCRIPT.match(word))
        if 3 * in_other_scripts >= len(words.words):
            return False
    if not _ENGLISH_ONLY.isdisjoint(words.words):
        return True
    text = _LINK_OR_TAG.sub(" ", _UNREADABLE.sub(" ", words.text))
    plain = _PLAIN_WORD.findall(text)
    has_accents = not all(map(str.isascii, plain))
    if len(plain) < (2 if has_accents else 4):
        return True
    _, _, guesses = pycld2.detect(text, isPlainText=True, bestEffort=has_accents)
    _, language, _, _ = guesses[0]
    return language in ("en", "un")
