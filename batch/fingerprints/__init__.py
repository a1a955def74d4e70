"""Tells agents apart by what they do. The method is that of ProcGrep (Oderinwale, arXiv 2606.16988)."""
