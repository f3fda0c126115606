"""Exact, fast and resumable manifold learning."""
