"""The journal's database, on SQLite or PostgreSQL. All SQL is here, and what leaves is plain values, never rows.

Begin with tables.py, then journal.py for reading and writer.py for the pipeline's transaction. database.py hides what
differs between the two databases, and old_sqlite.py says which SQL may be used. Most other files have the queries of
one user of the journal, such as the learner (training.py) or the console (listings.py, history.py).
"""
