"""The features of the fused scorer. None uses a word list, a tagger or a parser."""

import re

import torch
from torch import Tensor
from torch.nn.functional import normalize

from phraselens.contracts import Evidence
from phraselens.scoring.coherence import mean_cosine, summed

_JOINING = re.compile("\\s*[-\u2010\u2011'\u2019&\u30fb]?\\s*")
_ROWS_AT_ONCE = 1024  # keeps gathered embeddings in cache


def shape_features(evidence: Evidence) -> dict[str, Tensor]:
    """What the sentence alone says about a span."""
    breaks = [
        place > 0 and (gap := text[ends[place - 1] : start]) != " " and not _JOINING.fullmatch(gap)
        for text, _, starts, ends in evidence.sentences
        for place, start in enumerate(starts)
    ]
    breaks_so_far = torch.tensor(breaks).cumsum(dim=0)
    return {
        "length": (evidence.length.clamp(min=2) / 2).double().log(),
        "crosses_punctuation": (breaks_so_far[last_words(evidence)] > breaks_so_far[evidence.first]).double(),
    }


def caption_features(evidence: Evidence) -> dict[str, Tensor]:
    """How the span and the words at its edges behave in the collection's captions."""
    statistics = evidence.statistics
    assert statistics is not None
    words = word_numbers(evidence)
    first, last = words[evidence.first], words[last_words(evidence)]
    rarity = torch.from_numpy(statistics.rarity)
    sentence_starts = torch.tensor([0, *(len(sentence.words) for sentence in evidence.sentences)]).cumsum(dim=0)
    opens_sentence = evidence.first == sentence_starts[evidence.sentence]
    after_previous = torch.from_numpy(statistics.next_rarity)[words[evidence.first - 1]]
    matches = evidence.matches[evidence.phrase].clamp(min=1).double()
    return {
        "seen_once": (matches == 1).double(),
        "scarcity": 1 / matches,
        "commonest_word": least_within(rarity[words], evidence),
        "commoner_edge": torch.minimum(rarity[first], rarity[last]),
        "last_ends_captions": torch.from_numpy(statistics.end_rate)[last].log(),
        "last_takes_many": torch.from_numpy(statistics.previous_kinds)[last].double().log1p(),
        "first_joins_many": torch.from_numpy(statistics.next_kinds)[first].double().log1p(),
        "first_follows_anything": torch.from_numpy(statistics.previous_entropy)[first],
        "previous_word_introduces": after_previous.masked_fill(opens_sentence, 0.5),
    }


def image_features(evidence: Evidence, centre: Tensor) -> dict[str, Tensor]:
    """How alike the images of the span and of its words are, once what all images share is taken away."""
    assert evidence.embeddings is not None and evidence.word_phrase is not None
    sums, counts = summed(normalize(evidence.embeddings - centre, dim=1), evidence.images)
    shrunk = mean_cosine(sums, counts) * (counts - 1).clamp(min=0) / (counts + 2)  # few images prove little
    visual = shrunk.clamp(min=0).sqrt()
    span, first, last = (
        evidence.phrase,
        evidence.word_phrase[evidence.first],
        evidence.word_phrase[last_words(evidence)],
    )
    weaker_edge = torch.minimum(visual[first], visual[last])

    def likeness(word: Tensor) -> Tensor:
        pairs = zip(span.split(_ROWS_AT_ONCE), word.split(_ROWS_AT_ONCE), strict=True)
        products = torch.cat([sums[spans].mul_(sums[words]).sum(dim=1) for spans, words in pairs])
        return products.double() / (counts[span] * counts[word]).clamp(min=1)

    return {
        "weaker_edge": weaker_edge,
        "weakest_word": least_within(visual[evidence.word_phrase], evidence),
        "coherence": visual[span] * weaker_edge,
        "like_first_word": likeness(first),
        "like_last_word": likeness(last),
        "one_image": (counts[span] == 1).double(),
        "image_count": counts[span].log(),
    }


def word_numbers(evidence: Evidence) -> Tensor:
    assert evidence.statistics is not None
    numbers = evidence.statistics.numbers
    return torch.tensor([numbers.get(word, len(numbers)) for sentence in evidence.sentences for word in sentence.words])


def last_words(evidence: Evidence) -> Tensor:
    return evidence.first + evidence.length - 1


def least_within(by_word: Tensor, evidence: Evidence) -> Tensor:
    """The smallest value among each span's words."""
    least, longer = by_word[evidence.first], torch.arange(len(evidence.first))
    for step in range(1, int(evidence.length.max())):
        longer = longer[evidence.length[longer] > step]
        least[longer] = torch.minimum(least[longer], by_word[evidence.first[longer] + step])
    return least
