"""The input once it is read: its chunks, its checks, its classes and its distinct rows."""
