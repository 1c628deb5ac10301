"""What only the chapters and their build use. The `rocpaper` library never imports this package."""
