"""Pictures and offline HTML reports."""
