"""Finds the packages that a program could not tell were loaded ahead. The process is thrown away after."""
