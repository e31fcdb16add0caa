"""A relay's admin API."""

import socket
import subprocess
from pathlib import Path

import grpc
import pytest
from world import BINARIES, World

import sheaf
import sheaf.admin
from sheaf.admin import pb

TOKEN = "0123456789abcdef" * 2


def listen(world: World, tls: str) -> tuple[str, Path]:
    """Starts a further relay, and gives its admin address and its authority."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = {"SHEAF_RELAY_ADMIN_LISTEN": address, "SHEAF_RELAY_ADMIN_TOKEN": TOKEN, "SHEAF_RELAY_ADMIN_TLS": tls}
    other = world.enter_context(World(world.folder / tls, **settings))
    return address, authority_of(other)


def authority_of(world: World) -> Path:
    pem = world.folder / "authority.pem"
    pem.write_bytes(subprocess.check_output([BINARIES / "sheaf-relay", "authority", "--data", world.folder / "relay"]))
    return pem


def code(admin: sheaf.admin.Admin) -> grpc.StatusCode:
    with admin, pytest.raises(grpc.RpcError) as failed:
        admin.api.ListAccounts(pb.ListAccountsRequest())
    return failed.value.code()


def test_a_back_end_fixes_a_name(world: World) -> None:
    with sheaf.admin.open(world.folder / "relay") as admin:
        url = admin.api.IssueInvite(pb.IssueInviteRequest(name="alice")).url
        with pytest.raises(sheaf.RefusedError):
            sheaf.open(world.folder / "mallory", "mallory", url)
        sheaf.open(world.folder / "alice", "alice", url).close()
        assert [it.name for it in admin.api.ListAccounts(pb.ListAccountsRequest()).accounts] == ["alice"]


def test_tcp_needs_the_token(world: World) -> None:
    address, _ = listen(world, "off")
    with sheaf.admin.connect(address, TOKEN + "\n") as admin:
        assert admin.api.IssueInvite(pb.IssueInviteRequest()).url.startswith("sheaf://")
    assert code(sheaf.admin.connect(address, TOKEN.upper())) == grpc.StatusCode.UNAUTHENTICATED


def test_tls_needs_the_relays_own_authority(world: World) -> None:
    address, authority = listen(world, "on")
    with sheaf.admin.connect(address, TOKEN, authority=authority) as admin:
        assert admin.api.IssueInvite(pb.IssueInviteRequest(note="over TLS")).invite.note == "over TLS"
    for options in ({"authority": authority_of(world)}, {"tls": True}):
        assert code(sheaf.admin.connect(address, TOKEN, **options)) == grpc.StatusCode.UNAVAILABLE
