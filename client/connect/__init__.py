"""Installs the hook forwarder in a harness, removes it, and checks the way from there to the monitor.

installation.py   what there is to know about a harness on this machine
harnesses/        a file for each harness, and their registry
commands.py       `connect`, `disconnect` and `doctor`
connection.py     the file that tells the hooks where to send
hooks.py          the kinds of file that hold hooks
switches.py       reads the settings that can switch hooks off
mirror.py         a stand-in for a harness's folder, in which one file differs
"""
