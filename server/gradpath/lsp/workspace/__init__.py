"""The open files and folders, and the checks, lookups and fixes that are computed from them."""
