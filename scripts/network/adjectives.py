"""Which adjectives make a noun one kind of thing ("solar panel"), and which only describe it ("old panel").

WordNet tells that for English. A multilingual sentence encoder carries it into other languages.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from transformers import AutoModel, AutoTokenizer

from network.precision import fastest_dtype
from network.wordnet import WordNet
from phraselens_models.streams import batched

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# WordNet files many adjectives with these endings as descriptive, though terms are made of them.
_LEARNED_ENDINGS = ("al", "ic", "ar", "ary", "ive", "ory", "ous", "ile", "less")
_DESCRIPTIVE = frozenset(
    """several special real typical usual unusual final original additional general total normal actual initial equal
    essential crucial potential substantial similar popular particular regular familiar spectacular necessary ordinary
    extraordinary fantastic terrific specific basic dramatic expensive massive impressive extensive effective positive
    negative successive attractive respective various previous serious famous numerous enormous delicious dangerous
    obvious gorgeous nervous useless endless former latter entire whole main major""".split()  # noqa: SIM905
)


def relational_probabilities(uses: Counter[str], uses_in_english: Counter[str], wordnet: WordNet) -> dict[str, float]:
    """For each adjective in `uses`, of any language."""
    known = {
        word: is_relational and word not in _DESCRIPTIVE
        for word, is_relational in wordnet.relational_adjectives().items()
        if word in uses_in_english and (is_relational or word in _DESCRIPTIVE or not word.endswith(_LEARNED_ENDINGS))
    }
    words = sorted(uses, key=len)
    vectors = dict(zip(words, _embed(words), strict=True))
    classifier = LogisticRegression(C=0.3, class_weight="balanced", max_iter=500)
    weights = [np.log(2 + uses_in_english[word]) for word in known]
    classifier.fit([vectors[word] for word in known], list(known.values()), weights)
    guessed = dict(zip(words, classifier.predict_proba([*vectors.values()])[:, 1].tolist(), strict=True))
    return guessed | {word: (guessed[word] + 2 * is_relational) / 3 for word, is_relational in known.items()}


@torch.no_grad()
def _embed(words: Sequence[str]) -> np.ndarray:
    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL).to(fastest_dtype())
    pieces = tokenizer(list(words), truncation=True, max_length=10)["input_ids"]
    vectors = np.zeros((len(words), model.config.hidden_size), np.float32)
    for length in set(map(len, pieces)):
        for batch in batched((place for place, ids in enumerate(pieces) if len(ids) == length), 256):
            states = model(torch.tensor([pieces[place] for place in batch])).last_hidden_state
            vectors[batch] = states.float().mean(dim=1).numpy()
    return vectors
