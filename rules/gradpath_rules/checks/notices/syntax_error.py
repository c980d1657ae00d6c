from gradpath_rules.rule import Rule

RULE = Rule(
    code="GP001",
    name="syntax-error",
    summary="Part of the file does not parse.",
    explanation="""
    gradpath recovers statement by statement, so the rest of the file is still checked and fixed. It reads through
    stray indentation, a missing colon, most Python 2 and most syntax that is newer than the Python it runs on.

    A statement beyond repair is taken to do anything with the names in it. That can silence a warning about those
    names, and so a clean result is worth less until the error is gone.

    A file gets one such hint, at its first error; the other errors are its related locations. It never counts toward
    the exit status.
    """,
)
