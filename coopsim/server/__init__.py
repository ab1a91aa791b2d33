"""The browser view. Only `launch`, `guard`, `files`, `page` and `widget` know of Solara's parts."""
