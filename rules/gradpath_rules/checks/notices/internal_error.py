from gradpath_rules.rule import Rule

RULE = Rule(
    code="GP002",
    name="internal-error",
    summary="gradpath failed while analysing this code.",
    explanation="""
    This is a fault in gradpath, not in your program. The function or file that the message names was not checked;
    everything else was. It never counts toward the exit status.

    Please report it, with the message and the smallest piece of code that still causes it.
    """,
)
