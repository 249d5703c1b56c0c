"""The two stages that were fitted for one text encoder, at work together."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from phraselens.contracts import TextEncoder
from phraselens.defaults import CLIP_MODEL, MULTILINGUAL_MODEL
from phraselens.errors import UsageError
from phraselens.proposing.network.candidates import Candidates, shortlisted
from phraselens.proposing.network.encoders.phrases import PhraseStage, in_doubt
from phraselens.proposing.network.encoders.words import EncodedText, WordStage
from phraselens.text import Words


@dataclass(frozen=True)
class TextStages:
    """Fitted for the encoder whose weights have this `fingerprint`. `phrases` is None where it embeds none."""

    encoder: str
    fingerprint: str
    words: WordStage
    phrases: PhraseStage | None

    def default_encoder(self, name: str) -> str:
        """The one to open if the user names none. `name` is what messages call these stages."""
        if self.encoder not in (CLIP_MODEL, MULTILINGUAL_MODEL):  # a file must not choose what is downloaded
            raise UsageError(f"{name} was fitted for the encoder {self.encoder}. Give that --text-model.")
        return self.encoder

    def check(self, encoder: TextEncoder, name: str) -> None:
        if encoder.fingerprint != self.fingerprint:
            raise UsageError(
                f"The scorer is for another encoder: {name} was fitted for {self.encoder}, and the weights of "
                f"{encoder.origin} differ. Change --text-model, or make a scorer for it with `phraselens fit`."
            )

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
