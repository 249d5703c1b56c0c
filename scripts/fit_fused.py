"""Refit the fused scorer's shipped weights. It takes about 40 minutes on two cores, and needs Debian's wordnet-base.

Usage: python scripts/fit_fused.py DATA FITS   (DATA as in docs/benchmarks.md; FITS is a folder that keeps each fit)
"""

import sys
from pathlib import Path

import torch

from fused_study import Study
from phraselens.defaults import CLIP_MODEL, MULTILINGUAL_MODEL
from phraselens.scoring.weights import SHIPPED, Weights

if __name__ == "__main__":
    torch.set_flush_denormal(True)
    study = Study(*map(Path, sys.argv[1:]))
    text = [study.text_stages(None, encoder) for encoder in (CLIP_MODEL, MULTILINGUAL_MODEL)]
    Weights(text, study.picture_stages()).save(SHIPPED)
