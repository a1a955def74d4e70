"""The 11 defects of ProcBench (He et al., arXiv 2605.20251), each measured step by step."""

WINDOW = 30  # steps over which evidence is kept
