"""Which files hold each word, so that a search need not read them all."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain

_WORD = re.compile(rb"\w+")


class WordIndex:
    def __init__(self, texts: Mapping[str, bytes]) -> None:
        self._paths = list(texts)
        self._holders: dict[bytes, list[str]] = defaultdict(list)
        for path, text in texts.items():
            for word in set(_WORD.findall(text)):
                self._holders[word].append(path)
        self._vocabulary = b" ".join([b"", *self._holders, b""])

    def candidates(self, wanted: bytes) -> set[str]:
        """The files that may hold the text: those with its rarest word, alone or as part of a longer one."""
        parts = ([self._holders[word] for word in self._words_with(part)] for part in _WORD.findall(wanted))
        return set(chain(*min(parts, key=lambda lists: sum(map(len, lists)), default=[self._paths])))

    def _words_with(self, part: bytes) -> Iterator[bytes]:
        vocabulary, end = self._vocabulary, 0
        while (start := vocabulary.find(part, end)) >= 0:
            end = vocabulary.index(b" ", start)
            yield vocabulary[vocabulary.rindex(b" ", 0, start) + 1 : end]
