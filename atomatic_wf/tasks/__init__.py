"""The built-in tasks, one module or folder each. `workflow/registry.py` lists them."""
