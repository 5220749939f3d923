"""Every option, declared once: its type for an editor, its help, its default, and what it needs.

A key of one of these typed dictionaries is both a Python keyword and an option of the command. The package imports
nothing else of verdet's, so that ``--help`` is quick.
"""
