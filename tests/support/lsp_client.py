"""An editor in miniature, which drives `gradpath server` as a subprocess and can also misbehave."""

import itertools
import json
import os
import queue
import re
import subprocess
import sys
import threading
from contextlib import suppress

PATIENCE = 60
"""Seconds. Only a broken server makes a test wait this long."""
PULLS = {"textDocument": {"diagnostic": {}}, "workspace": {"diagnostics": {"refreshSupport": True}}}


class Refusal(Exception):
    """Raised in `Client.answers`, to answer with an error."""


class Client:
    """It answers the server's requests with null, unless `answers` has a function for the method."""

    def __init__(self, root, command=("-m", "gradpath", "server")):
        self.root = root
        self.answers = {}
        self.history = []
        self.texts, self.versions, self.diagnostics = {}, {}, {}
        self._log = root.parent / f"{root.name}.log"
        self._ids = itertools.count(1)
        self._inbox = queue.SimpleQueue()
        environment = {**os.environ, "GRADPATH_CACHE_DIR": f"{root}.cache"}
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, env=environment
            )
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()

    def initialize(self, capabilities=None, **params):
        params = {"processId": None, "rootUri": self.root.as_uri(), "capabilities": capabilities or {}, **params}
        self.capabilities = self.request("initialize", params)["capabilities"]
        self.notify("initialized", {})
        return self

    def send_bytes(self, body):
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def send(self, **message):
        self.send_bytes(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def notify(self, method, params=None):
        self.send(method=method, params=params)

    def response(self, method, params=None):
        number = next(self._ids)
        self.send(id=number, method=method, params=params)
        return self.until(lambda message: message.get("id") == number and "method" not in message)

    def request(self, method, params=None):
        response = self.response(method, params)
        assert "error" not in response, response
        return response["result"]

    def until(self, wanted):
        """Handle messages until one is wanted, and return it."""
        while True:
            message = self._inbox.get(timeout=PATIENCE)
            assert message is not None, f"the server ended:\n{self.log}"
            self.history.append(message)
            method, params = message.get("method"), message.get("params")
            if method == "textDocument/publishDiagnostics":
                self.diagnostics[params["uri"]] = params
            elif method and "id" in message:
                try:
                    self.send(id=message["id"], result=self.answers.get(method, lambda _: None)(params))
                except Refusal:
                    self.send(id=message["id"], error={"code": -32803, "message": "refused"})
            if wanted(message):
                return message

    def received(self, method):
        return [message.get("params") for message in self.history if message.get("method") == method]

    def expect(self, method):
        """The first such message, waiting for it if need be."""
        if not self.received(method):
            self.until(lambda message: message.get("method") == method)
        return self.received(method)[0]

    def uri(self, name):
        return name if ":" in name else (self.root / name).as_uri()

    def item(self, name, text, language="python"):
        uri = self.uri(name)
        self.texts[uri], self.versions[uri] = text, 1
        self.diagnostics.pop(uri, None)
        return {"uri": uri, "languageId": language, "version": 1, "text": text}

    def open(self, name, text):
        self.notify("textDocument/didOpen", {"textDocument": self.item(name, text)})
        return self.uri(name)

    def close(self, uri):
        self.notify("textDocument/didClose", {"textDocument": {"uri": uri}})

    def edit(self, uri, text, where=None):
        """Change our own copy, and return what the server must be told."""
        self.texts[uri] = self._applied(self.texts[uri], [{"range": where, "newText": text}]) if where else text
        self.versions[uri] += 1
        return {"uri": uri, "version": self.versions[uri]}, [{"text": text} | ({"range": where} if where else {})]

    def change(self, uri, text, where=None):
        document, changes = self.edit(uri, text, where)
        self.notify("textDocument/didChange", {"textDocument": document, "contentChanges": changes})

    def published(self, uri, codes=None):
        """The first diagnostics for the present version; with `codes`, the first that have just those."""

        def ready(_=None):
            latest = self.diagnostics.get(uri)
            current = latest and latest.get("version") == self.versions[uri]
            return current and codes in (None, [each["code"] for each in latest["diagnostics"]])

        if not ready():
            self.until(ready)
        return self.diagnostics[uri]["diagnostics"]

    def on_closed(self, name, codes):
        """The diagnostics of a file that is not open, once they have just these codes."""
        uri = self.uri(name)

        def ready(_=None):
            latest = self.diagnostics.get(uri, {"diagnostics": []})
            return "version" not in latest and [each["code"] for each in latest["diagnostics"]] == codes

        if not ready():
            self.until(ready)
        return self.diagnostics.get(uri, {"diagnostics": []})["diagnostics"]

    def loops(self, uri):
        """The file's training loops. The answer waits for both tiers."""
        return self.request("workspace/executeCommand", {"command": "gradpath.loops", "arguments": [{"uri": uri}]})

    def settled(self, uri):
        """The codes of the file's diagnostics once both tiers are done."""
        self.loops(uri)
        return self.codes(uri)

    def pull(self, uri):
        report = self.request("textDocument/diagnostic", {"textDocument": {"uri": uri}})
        return [each["code"] for each in report["items"]]

    def disk_changed(self, **kinds):
        """Tell of changes on disk, such as `deleted="a.py"`."""
        numbers = {"created": 1, "changed": 2, "deleted": 3}
        changes = [{"uri": self.uri(name), "type": numbers[kind]} for kind, name in kinds.items()]
        self.notify("workspace/didChangeWatchedFiles", {"changes": changes})

    def codes(self, uri):
        return [each["code"] for each in self.published(uri)]

    def actions(self, uri, where, only=None, **context):
        context |= {"diagnostics": []} | ({"only": only} if only else {})
        params = {"textDocument": {"uri": uri}, "range": where, "context": context}
        return {action["title"]: action for action in self.request("textDocument/codeAction", params)}

    def result_of(self, action):
        """The text of each document after the action's edit."""
        edit = action["edit"]
        changes = edit.get("changes") or {
            each["textDocument"]["uri"]: each["edits"] for each in edit["documentChanges"]
        }
        return {uri: self._applied(self.texts[uri], edits) for uri, edits in changes.items()}

    def _applied(self, text, edits):
        encoding = self.capabilities["positionEncoding"]
        codec, unit = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}[encoding]
        starts = [0, *(match.end() for match in re.finditer(r"\r\n|\r|\n", text))]

        def offset(position):
            start = starts[position["line"]]
            return start + len(text[start:].encode(codec)[: position["character"] * unit].decode(codec))

        spans = [(offset(each["range"]["start"]), offset(each["range"]["end"]), each["newText"]) for each in edits]
        for start, end, new in reversed(spans):
            text = text[:start] + new + text[end:]
        return text

    def _read(self):
        with self.process.stdout as stream:
            while header := stream.readline():
                length = int(header.removeprefix(b"Content-Length:"))
                while stream.readline().strip():
                    pass
                self._inbox.put(json.loads(stream.read(length)))
        self._inbox.put(None)


def span(line, character, end_line=None, end_character=None):
    start = {"line": line, "character": character}
    return {"start": start, "end": start if end_line is None else {"line": end_line, "character": end_character}}
