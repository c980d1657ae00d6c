from gradpath_rules.rule import Rule

RULE = Rule(
    code="GP002",
    name="internal-error",
    summary="gradpath could not analyse this code.",
    explanation="""
    The function or file that the message names was not checked; everything else was. It never counts toward the exit
    status.

    "Nested too deeply" and "memory ran out" are limits, which generated code can reach with thousands of operands or
    `elif` branches in one statement. Split the statement, or exclude the file.

    A message that says "gradpath failed" is a fault in gradpath, not in your program. Report that one, with the
    smallest piece of code that still causes it.
    """,
)
