"""Keeps git in step with a decision that may have changed the champion."""

from engine.history.history import History
from engine.store.store import Store


def follow(store: Store) -> str:
    """Call it after the decision's transaction. Returns any warning, ready to append."""
    from engine.history.gitrepo import GitRepo  # slow to import, and few decisions need it

    return "".join(f". {each}" for each in History(GitRepo(store.root), store).update())
