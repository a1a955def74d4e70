"""What a call does, in one vocabulary for every harness.

`interpret` turns a tool's name and arguments into an `Action`. Each part of the call notes what it does in one
`Effects`, from which the action is made at the end. Nothing is run, and no file is opened.

    action.py      the vocabulary: Action, Read, Write and Effects
    tools.py       what each tool does; a shell's script goes on to commands.py
    shell.py       splits a script into simple commands
    commands.py    follows those through wrappers, directories, pipes and redirections
    programs.py    the programs whose arguments are read, by looking.py, editing.py, git.py and python.py
    catalogue.py   the programs that are known by name alone
    testing.py     whether a run of tests passed, from its output

A new tool is one word in a table at the end of tools.py. A new program is one in catalogue.py.
"""

from stallwatch.monitor.operations.action import Action, Operation, Read, Write
from stallwatch.monitor.operations.testing import TestRun, read_test_run
from stallwatch.monitor.operations.tools import interpret, script_of

__all__ = ["Action", "Operation", "Read", "TestRun", "Write", "interpret", "read_test_run", "script_of"]
