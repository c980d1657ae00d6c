"""Random edits of a text, like those that someone makes while typing."""

import re

SCRAPS = ("", "\n", "(", ")", '"', '"""', "    ", ":", ",", "#", "*", ".data", ".detach()", ".item()", "not ", "é")


def edited(text, chance):
    lines = text.split("\n")
    here, there = chance.randrange(len(lines)), chance.randrange(len(lines))
    line, words = lines[here], list(re.finditer(r"\w+", lines[here]))
    match chance.choice(["delete", "copy", "move", "blank", "rename", "rename", "scrap", "scrap"]):
        case "delete":
            lines[here : here + 1] = []
        case "copy":
            lines.insert(chance.choice([here, there]), line)
        case "move":
            lines[here], lines[there] = lines[there], line
        case "rename" if words:
            word = chance.choice(words)
            lines[here] = line[: word.start()] + chance.choice(re.findall(r"\w+", text)) + line[word.end() :]
        case "scrap":
            start = chance.randint(0, len(line))
            lines[here] = line[:start] + chance.choice(SCRAPS) + line[start + chance.choice([0, 0, 1, 5]) :]
        case _:
            lines.insert(here, "")
    return "\n".join(lines)


def damaged(text, scraps, chance):
    """The text after a few cuts, repeats and insertions, at any place."""
    for _ in range(chance.choice([1, 1, 2, 4, 12])):
        start = chance.randint(0, len(text))
        stop = start + chance.choice([0, 0, 0, 1, 3, 40, 400])
        text = text[:start] + chance.choice([*chance.choices(scraps, k=4), "", text[start:stop] * 2]) + text[stop:]
    return text
