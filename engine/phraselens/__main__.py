"""`python -m phraselens`."""

from phraselens.cli import main

main()
