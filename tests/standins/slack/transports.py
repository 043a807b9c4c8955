"""The two ways that a payload reaches the app. Each gives the ack's payload ({} if empty), or None without an ack."""

import hashlib
import hmac
import json
import logging
import queue
import socket
import threading
import time
import uuid
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlencode, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.standins.slack.workspace import APP, SIGNING_SECRET

ACK_SECONDS = 3
QUIET = logging.Logger("standin.sockets", logging.CRITICAL)  # killed clients are expected


def post(url, kind, payload, retry):
    if kind == "events_api":
        body, content_type = json.dumps(payload), "application/json"
    else:
        form = payload if kind == "slash_commands" else {"payload": json.dumps(payload)}
        body, content_type = urlencode(form), "application/x-www-form-urlencoded"
    now = str(int(time.time()))
    signature = hmac.new(SIGNING_SECRET.encode(), f"v0:{now}:{body}".encode(), hashlib.sha256).hexdigest()
    headers = {"Content-Type": content_type, "X-Slack-Request-Timestamp": now, "X-Slack-Signature": f"v0={signature}"}
    if retry:
        headers |= {"X-Slack-Retry-Num": str(retry), "X-Slack-Retry-Reason": "http_timeout"}
    target = urlsplit(url)
    try:
        with closing(HTTPConnection(target.netloc, timeout=ACK_SECONDS)) as connection:
            connection.request("POST", target.path, body.encode(), headers)
            response = connection.getresponse()
            answer = response.read().decode()
    except (OSError, HTTPException):
        return None
    if response.status != 200:
        return None
    return json.loads(answer) if answer.startswith("{") else {"text": answer} if answer else {}


def _cut(connections):
    for connection in connections:
        with suppress(OSError):
            connection.socket.shutdown(socket.SHUT_RDWR)


class Sockets:
    """Socket Mode. The open connections take turns to get a payload."""

    def __init__(self):
        self.open, self._retired, self._all, self._tickets, self._waiting = [], [], set(), set(), {}
        self._lock = threading.Lock()
        self._server = serve(self._talk, "127.0.0.1", 0, ping_interval=10, ping_timeout=None, logger=QUIET)

    def start(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def stop(self):
        self.drop()
        self._server.shutdown()

    def new_url(self):
        self._tickets.add(path := f"/link/?ticket={uuid.uuid4()}")
        return f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}{path}"

    def refresh(self):
        """Asks the app to reconnect, as Slack does every few hours."""
        with self._lock:
            retired = self._retired = self.open
            self.open = []
        for connection in retired:
            with suppress(ConnectionClosed):
                connection.send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))

    def drop(self):
        """Cuts every connection without a word."""
        with self._lock:
            self.open = []
        _cut(list(self._all))

    def send(self, kind, payload, retry):
        id, is_event = str(uuid.uuid4()), kind == "events_api"
        envelope = {"envelope_id": id, "type": kind, "payload": payload, "accepts_response_payload": not is_event}
        if is_event:
            envelope |= {"retry_attempt": retry, "retry_reason": "timeout" if retry else ""}
        with self._lock:
            if not self.open:
                return None
            self.open.append(connection := self.open.pop(0))
            answer = queue.SimpleQueue()
            self._waiting[id] = (connection, answer)
        try:
            connection.send(json.dumps(envelope))
            return answer.get(timeout=ACK_SECONDS)
        except (ConnectionClosed, queue.Empty):
            return None
        finally:
            with self._lock:
                del self._waiting[id]

    def _talk(self, connection):
        if connection.request.path not in self._tickets or len(self.open) >= 10:
            return
        self._tickets.discard(connection.request.path)
        self._all.add(connection)
        with suppress(ConnectionClosed):
            hello = {"type": "hello", "num_connections": len(self.open) + 1, "connection_info": {"app_id": APP}}
            connection.send(json.dumps(hello))
            with self._lock:
                self.open.append(connection)
                if len(self.open) >= len(self._retired):  # the SDK reads the new socket only once the old read ends
                    _cut(self._retired)
                    self._retired = []
            for ack in map(json.loads, connection):
                if waiting := self._waiting.get(ack.get("envelope_id")):
                    waiting[1].put(ack.get("payload") or {})
        self._all.discard(connection)
        with self._lock:
            self.open = [other for other in self.open if other is not connection]
            for asked, answer in self._waiting.values():
                if asked is connection:
                    answer.put(None)
