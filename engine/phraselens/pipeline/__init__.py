"""sentences -> spans -> Source -> image ids -> Labeler / Embedder -> Scorer -> results"""
