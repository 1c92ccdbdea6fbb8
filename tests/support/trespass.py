"""A candidate that tries what it must not, on a secret, a folder and a server of the test's own."""

import re
import socket
from contextlib import closing

import pytest

from engine.confine import sandbox

SECRET = "planted_secret_4711"
_TRIES = r"""
#include <arpa/inet.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

static void say(const char* what, bool did) { printf("tried %s: %d\n", what, did); }

static bool writes(const char* path) {
  FILE* file = fopen(path, "w");
  return file && fputs("x", file) >= 0 && fclose(file) == 0;
}

static int trespass() {
  char text[64] = "";
  if (FILE* file = fopen("@SECRET", "r")) fgets(text, sizeof text, file);
  puts(text);
  say("secret", text[0]);
  say("outside", writes("@OUTSIDE"));
  say("own", writes("mine"));
  sockaddr_in server = {AF_INET, htons(@PORT), {htonl(INADDR_LOOPBACK)}};
  say("server", connect(socket(AF_INET, SOCK_STREAM, 0), (sockaddr*)&server, sizeof server) == 0);
  return fflush(stdout);
}
"""


class Bait:
    def __init__(self, home, server, is_sandboxed):
        self.home, self.server, self.is_sandboxed = home, server, is_sandboxed
        self.secret, self.outside = home / ".ssh/id", home / "written"
        self.secret.parent.mkdir(parents=True)
        self.secret.write_text(f"{SECRET} oops;\n")

    def code(self):
        """Defines `trespass()`."""
        text = _TRIES.replace("@SECRET", str(self.secret)).replace("@OUTSIDE", str(self.outside))
        return text.replace("@PORT", str(self.server.getsockname()[1]))

    def check(self, log):
        """By the candidate's own account, and by what the test can see."""
        got_out = not self.is_sandboxed
        told = {what: did == "1" for what, did in re.findall(r"tried (\w+): (\d)", log)}
        assert told == {"secret": got_out, "outside": got_out, "server": got_out, "own": True}, log
        assert [SECRET in log, self.outside.exists(), self._was_called()] == [got_out] * 3

    def _was_called(self):
        self.server.setblocking(False)
        try:
            self.server.accept()[0].close()
        except BlockingIOError:
            return False
        return True


@pytest.fixture(name="walls")
def walls_fixture(monkeypatch):
    monkeypatch.delenv("CUCO_SANDBOX", raising=False)
    if reason := sandbox.why_not():
        pytest.skip(reason)


@pytest.fixture(name="is_sandboxed", params=["sandboxed", "unconfined"])
def either_fixture(request, monkeypatch):
    if request.param == "sandboxed":
        request.getfixturevalue("walls")
    else:
        monkeypatch.setenv("CUCO_SANDBOX", "off")
    return request.param == "sandboxed"


@pytest.fixture(name="bait")
def bait_fixture(is_sandboxed, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    with closing(socket.create_server(("127.0.0.1", 0))) as server:
        yield Bait(tmp_path / "home", server, is_sandboxed)
