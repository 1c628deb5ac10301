"""The build behind dodo.py and `rocpaper study`."""
