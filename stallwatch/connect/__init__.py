"""Installs the hook forwarder in a harness, removes it, and checks the way from there to the monitor.

Each harness's `Installation`, in its folder of monitor/sources/harnesses/, says where and what. A module here that is
named after a harness holds the checks that such data cannot express.
"""
