"""`python -m streamtok` is the `streamtok` command."""

from .cli import main

if __name__ == "__main__":
    main()
