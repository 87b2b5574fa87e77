"""Starts a worker, or a fork server that makes workers."""

from tierhost_harness.worker import main

main()
