"""Runs `watch` in the background for one user, under the system's own service manager.

manager.py says what a manager does, systemd.py and launchd.py are the two that there are, and setup.py puts together
the command that they run. The service has no settings of its own: it reads the settings file, as every command does.
"""
