"""Every option and method, declared once. Nothing here imports NumPy, so --help is instant."""
