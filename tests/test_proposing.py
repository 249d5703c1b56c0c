"""The rule for spans that all the proposers share, against a plain statement of it."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from helpers import ColourLabeler, by_paper
from phraselens import Extractor, FusedScorer, Sentence, SpanRules, TermTagger
from phraselens.chunks import Chunk, SpanLengths
from phraselens.text import segment, sentence_starts, stands_alone
from test_extract import Everything, texts

PIECES = st.lists(st.sampled_from(["dog", "Cat", "well-known", "U.S.", "ran.", "消火栓", ",", "a"]), max_size=7)


def plainly_allowed(sentence, shortest, longest):
    words = segment(sentence.text)
    tokens = sentence.tokens or list(zip(words.starts, words.ends, strict=True))
    token_of = [max(n for n, (start, _) in enumerate(tokens) if start <= at) for at in words.starts]
    for first in range(len(words.words)):
        for stop in range(first + 1, min(first + longest, len(words.words)) + 1):
            crosses_a_stop = any(first < place < stop for place in sentence_starts(words))
            splits_a_token = token_of[first] in token_of[:first] or token_of[stop - 1] in token_of[stop:]
            is_long_enough = stop - first >= shortest or (shortest == 2 and stands_alone(words.words[first]))
            if is_long_enough and not crosses_a_stop and not splits_a_token:
                yield words.phrase(first, stop)


@given(st.lists(st.tuples(PIECES, st.booleans()), min_size=1, max_size=3), st.integers(1, 3))
def test_a_chunk_allows_just_the_spans_of_each_sentence(drawn, shortest):
    sentences = [Sentence.from_tokens(x) if has_tokens else Sentence(" ".join(x)) for x, has_tokens in drawn]
    chunk = Chunk(sentences)
    first, column = np.nonzero(chunk.grid(SpanLengths(shortest, 4)))
    expected = [phrase for sentence in sentences for phrase in plainly_allowed(sentence, shortest, 4)]
    assert chunk.phrases(chunk.spans(first, column + 1)) == expected


def test_a_term_stays_inside_its_sentence_and_its_tokens():
    tagger = TermTagger(["hot dog", "Los Angeles"])
    sentences = ["It was hot", "dog days", "It was hot. Dog days", Sentence.from_tokens(["Los", "Angeles-based"])]
    assert [result.status for result in tagger.extract([*sentences, "a hot dog"])] == ["none"] * 4 + ["ok"]


def test_terms_overlap_by_the_rule_of_every_other_answer():
    assert segment("℅").words == ["c", "o"]
    assert texts(TermTagger(["c", "o"])("Anna ℅ the hotel")) == ["℅"]


def test_a_span_is_searched_only_after_the_shorter_ones_inside_it(store):
    source = Everything(empty=["c d"])
    by_paper(source, model=ColourLabeler(), store=store, rules=SpanRules(min_words=1)).extract(["a b c d", "a b e"])
    assert source.asked == [*"abcde", "a b", "b c", "c d", "b e", "a b c", "a b e"]


def test_a_subclass_keeps_its_scorers_proposer_and_thresholds(store):
    class Mine(FusedScorer):
        pass

    sentences = ["I ate a Big Mac.", "It is what it is."]
    assert Extractor(scorer=Mine(), store=store).extract(sentences) == Extractor(store=store).extract(sentences)
