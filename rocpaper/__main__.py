"""`python -m rocpaper` is the `rocpaper` command."""

from rocpaper.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
