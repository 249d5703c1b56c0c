"""Names that the API and the command line share, in a module that imports nothing."""

VERSION = "0.2.0"
SCORER = "fused"
MODEL = "resnet50.a1_in1k"
WATSON_WORDS_MODEL = "vit_base_patch16_224.augreg_in21k+broad"
CLIP_MODEL = "timm/vit_base_patch32_clip_224.openai"
MULTILINGUAL_MODEL = "sentence-transformers/clip-ViT-B-32-multilingual-v1"
WEB_SOURCES = ("bing", "commons", "searxng", "google")
SAMPLE = "sample"
RUNNERS_UP = 3
KINDS = (
    *("person", "organisation", "place", "event", "work"),
    *("animal", "plant", "food", "body", "substance", "object", "other"),
)
WRITTEN_HERE = "phraselens"  # a key in the metadata of each Parquet file that it writes
