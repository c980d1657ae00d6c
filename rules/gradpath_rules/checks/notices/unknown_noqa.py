from gradpath_rules.rule import Rule

RULE = Rule(
    code="GP004",
    name="unknown-noqa",
    summary="A `noqa` comment names a rule that does not exist.",
    explanation="""
    The comment silences nothing, so the finding that it was meant for is still reported. It takes a whole code, such
    as `GP101`, or a rule's name, such as `discarded-result`. The message gives the nearest one.

    Other tools read the same comments. So this is reported only for a code that starts with `GP`, a name that is
    nearly a rule's, or a word in a `# gradpath: noqa` comment.
    """,
)
