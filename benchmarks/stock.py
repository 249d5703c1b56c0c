"""The loops that a user would write without phraselens."""

import importlib
import sys
import time
import warnings
from functools import cache

MODEL, CLIP = "resnet50.a1_in1k", "hf-hub:timm/vit_base_patch32_clip_224.openai"
SPACY_MODELS = {"en": "en_core_web_sm", "de": "de_core_news_sm"}
_AMOUNTS = ("DATE", "TIME", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL")
_KINDS = {"PER": "person", "PERSON": "person", "ORG": "organisation", "LOC": "place", "GPE": "place", "FAC": "place"}


class Photos:
    def __init__(self, paths, transform):
        self.paths, self.transform = paths, transform

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        from PIL import Image

        return self.transform(Image.open(self.paths[index]).convert("RGB"))


def timm_parts(name=MODEL):
    import timm

    model = timm.create_model(name, pretrained=True).eval()
    return model, timm.data.create_transform(**timm.data.resolve_model_data_config(model))


def _clip_parts():
    import open_clip

    model, _, transform = open_clip.create_model_and_transforms(CLIP)
    return model.eval().visual, transform


def timed_loop(started, forward, photos, batch_size, workers):
    import torch

    ready = time.perf_counter()
    with torch.inference_mode():
        loader = torch.utils.data.DataLoader(photos, batch_size, num_workers=workers)
        top = [index for batch in loader for index in forward(batch).argmax(dim=1).tolist()]
    return {"rate": len(top) / (time.perf_counter() - ready), "startup": ready - started, "top": top}


def timm_loop(paths, batch_size, workers):
    started = time.perf_counter()
    model, transform = timm_parts()
    return timed_loop(started, model, Photos(paths, transform), batch_size, workers)


def open_clip_loop(paths, batch_size, workers):
    started = time.perf_counter()
    model, transform = _clip_parts()
    return timed_loop(started, model, Photos(paths, transform), batch_size, workers)


def openvino_loop(paths, clip=False):
    """OpenVINO at the processor's best float precision, with all its streams, fed by the stock transform."""
    started = time.perf_counter()
    sys.modules["openvino_telemetry"] = None  # without this package, OpenVINO uses a stub that sends nothing
    import openvino
    import torch

    model, transform = _clip_parts() if clip else timm_parts()
    warnings.simplefilter("ignore", FutureWarning)  # its converter uses torch.jit
    with torch.no_grad():
        converted = openvino.convert_model(model, example_input=torch.zeros(1, 3, 224, 224), input=[1, 3, 224, 224])
    queue = openvino.AsyncInferQueue(openvino.compile_model(converted, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"}))
    top = [0] * len(paths)
    queue.set_callback(lambda request, place: top.__setitem__(place, int(request.get_output_tensor().data.argmax())))
    torch.set_num_threads(1)
    ready = time.perf_counter()
    for place in range(len(paths)):
        queue.start_async([Photos(paths, transform)[place][None].numpy()], place)
    queue.wait_all()
    return {"rate": len(top) / (time.perf_counter() - ready), "startup": ready - started, "top": top}


@cache
def spacy_pipeline(language="en"):
    """For a language without a model of its own, the multilingual one, which finds only names."""
    return importlib.import_module(SPACY_MODELS.get(language, "xx_ent_wiki_sm")).load()


def spacy_concepts(texts, language):
    """Its entities, other than dates and amounts, and each other noun with the compounds before it."""
    from phraselens import Concept

    answers = []
    for doc in spacy_pipeline(language if language in SPACY_MODELS else "xx").pipe(texts):
        names = [x[1:] if x[0].lower_ == "the" and len(x) > 1 else x for x in doc.ents if x.label_ not in _AMOUNTS]
        concepts = [
            Concept(x.text, x.start_char, x.end_char, 1.0, proper=True, kind=_KINDS.get(doc[x.start].ent_type_))
            for x in names
        ]
        for head in doc:
            if head.pos_ in ("NOUN", "PROPN") and head.dep_ != "compound" and not head.ent_type_:
                first = head.i
                while first and doc[first - 1].dep_ == "compound" and not doc[first - 1].ent_type_:
                    first -= 1
                noun = doc[first : head.i + 1]
                concepts.append(Concept(noun.text, noun.start_char, noun.end_char, 1.0, proper=False))
        answers.append(concepts)
    return answers


def spacy_spans(doc):
    """Entities of several words, other than dates and amounts; then compound nouns outside them."""
    spans = [entity for entity in doc.ents if len(entity) > 1 and entity.label_ not in _AMOUNTS]
    spans = [span[1:] if span[0].text == "the" and len(span) > 2 else span for span in spans]
    for head in (token for token in doc if token.dep_ != "compound"):
        first = head.i
        while first and doc[first - 1].dep_ == "compound" and first <= doc[first - 1].head.i <= head.i:
            first -= 1
        if first < head.i and all(span.end <= first or head.i < span.start for span in spans):
            spans.append(doc[first : head.i + 1])
    return [(span.start_char, span.end_char) for span in spans]
