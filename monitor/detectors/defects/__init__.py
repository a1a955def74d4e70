"""The 11 defects of ProcBench (He et al., arXiv 2605.20251), each measured step by step.

A file holds one defect: first its parameters, then its detector. long_chain.py is a short one to copy.
"""
