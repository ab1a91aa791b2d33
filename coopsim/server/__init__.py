"""The browser view. Only `launch`, `guard` and `page` know of Solara."""
