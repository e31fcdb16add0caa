"""Paths as people write them."""

from types import ModuleType

import pytest
from world import World


def test_a_leading_tilde_is_the_home_folder(api: ModuleType, world: World, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HOME", str(world.folder))
    (world.folder / "work").mkdir()
    monkeypatch.chdir(world.folder / "work")
    alice = world.enter_context(api.open("~/alice", "alice", world.invite))
    assert (world.folder / "alice/sheafd.sock").exists()
    group = alice.create_group("Notes").group
    for given, file in {"~/route.txt": "route.txt", "~$draft.doc": "work/~$draft.doc"}.items():
        (world.folder / file).write_text(given)
        saved = alice.save_attachment(group, alice.send_attachment(group, given).id, "~/saved")
        assert (saved.parent, saved.read_text()) == (world.folder / "saved", given)
