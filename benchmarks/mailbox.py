"""A `--command` that leaves each prompt in a folder, and waits for a reply to appear beside it.

    cuco run moe --command 'python benchmarks/mailbox.py FOLDER'

Answer NAME.prompt by writing NAME.reply in one go. Equal prompts have equal names, so a reply that
is already there serves a resumed session too.
"""

import hashlib
import sys
import time
from pathlib import Path


def main() -> None:
    prompt, folder = sys.stdin.buffer.read(), Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    name = hashlib.sha256(prompt).hexdigest()[:8]
    (folder / f"{name}.prompt").write_bytes(prompt)
    reply = folder / f"{name}.reply"
    while not (reply.exists() and reply.stat().st_size):
        time.sleep(0.5)
    sys.stdout.buffer.write(reply.read_bytes())


if __name__ == "__main__":
    main()
