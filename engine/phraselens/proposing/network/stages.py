"""The two stages that were fitted for one text encoder, at work together."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from phraselens.contracts import TextEncoder
from phraselens.proposing.network.candidates import Candidates, shortlisted
from phraselens.proposing.network.phrases import PhraseStage, in_doubt
from phraselens.proposing.network.words import EncodedText, WordStage
from phraselens.text import Words


@dataclass(frozen=True)
class TextStages:
    """Fitted for the encoder whose weights have this `fingerprint`. `phrases` is None where it embeds none."""

    encoder: str
    fingerprint: str
    words: WordStage
    phrases: PhraseStage | None

    @torch.no_grad()
    def read(self, sentences: Sequence[Words], allowed: Tensor, encoder: TextEncoder) -> tuple[Tensor, Tensor, Tensor]:
        """Each of words x lengths: the word stage's logits, what the phrase stage adds, and the shortlist."""
        text = EncodedText.of(sentences, encoder)
        word_logits = self.words.score(text, allowed)
        is_shortlisted = shortlisted(word_logits, text.sentence_of_word)

        phrase_logits = torch.zeros_like(word_logits)
        spans = Candidates.at(is_shortlisted, word_logits, text.sentence_of_word)
        spans = spans.where(in_doubt(spans))
        if self.phrases and len(spans.first):
            all_words = [word for words in sentences for word in words.words]
            vectors = encoder.phrase_vectors(spans.phrases(all_words))
            phrase_logits[spans.first, spans.length - 1] = self.phrases(spans, vectors)
        return word_logits, phrase_logits, is_shortlisted
