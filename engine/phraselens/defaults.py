"""Names that the API and the command line share, in a module that imports nothing."""

MODEL = "resnet50.a1_in1k"
CLIP_MODEL = "timm/vit_base_patch32_clip_224.openai"
