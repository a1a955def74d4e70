"""Labels of the defects and the parts of control: how runs are drawn and shown, and what was answered.

benchmarks/labels/README.md has the method, and questions.md beside it the questions.
"""
