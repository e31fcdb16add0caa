"""The account: its contacts, its devices and its keys."""

from collections.abc import Mapping
from contextlib import aclosing

from .._errors import OutcomeUnknownError
from .._io_async import Confirm, Show, ask
from ..daemon.v1 import daemon_pb2 as pb
from .calls import Calls, image_field, queued


class AccountCalls(Calls):
    async def get_status(self) -> pb.GetStatusResponse:
        """Describes the daemon and its device. `profile` is absent until the home is registered."""
        return await self._session.run(pb.GetStatusRequest(), self._session.status)

    async def init(self, name: str, invite: str, *, recovery_phrase: str | None = None) -> pb.Profile:
        """Registers the home, which may be repeated. With a phrase it becomes a further device of that account."""
        request = pb.InitRequest(
            name=name, invite=invite, recovery_phrase=recovery_phrase, passphrase=self._session.passphrase
        )
        return (await self.api.init(request)).profile

    async def sync(self, *, max_silence_ms: int = 0) -> None:
        """Catches up with the relay and carries out what is queued. The daemon also does so by itself."""
        await self.api.sync(pb.SyncRequest(max_silence_ms=max_silence_ms))

    async def update_profile(self, *, display_name: str | None = None, avatar: bytes | None = None) -> pb.Profile:
        """Changes what is given, and removes what is empty. The members of accepted conversations get it."""
        request = pb.UpdateProfileRequest(display_name=display_name, avatar=image_field(avatar))
        return (await self.api.update_profile(request)).profile

    async def get_image(self, id: str) -> pb.Image:
        """Gives an `avatar` or a group's `image`. An id always stands for the same bytes."""
        return (await self.api.get_image(pb.GetImageRequest(id=id))).image

    async def get_account_state(self) -> dict[str, bytes]:
        """Gives an app's private state, which all this account's devices share."""
        return dict((await self.api.get_account_state(pb.GetAccountStateRequest())).state)

    async def set_account_state(self, state: Mapping[str, bytes]) -> None:
        """Sets keys of that state, and removes those whose value is empty."""
        await self.api.set_account_state(pb.SetAccountStateRequest(state=state))

    async def set_blocked(self, name: str, blocked: bool = True) -> None:
        """Blocks an account, so that its invitations are declined, or lifts the block."""
        request = pb.SetBlockedRequest(name=name, blocked=blocked)
        await self.api.set_blocked(request)

    async def list_blocked(self) -> list[str]:
        """Lists the names of the blocked accounts."""
        return list((await self.api.list_blocked(pb.ListBlockedRequest())).names)

    async def list_contacts(self, name: str) -> list[pb.Contact]:
        """Lists the account keys seen under a name, each with its safety number."""
        request = pb.ListContactsRequest(name=name)
        return list((await self.api.list_contacts(request)).contacts)

    async def trust_contact(self, name: str, account: str) -> None:
        """Accepts one of those keys, so that it no longer blocks sending."""
        request = pb.TrustContactRequest(name=name, account=account)
        await self.api.trust_contact(request)

    async def distrust_contact(self, name: str, account: str) -> None:
        """Withdraws the trust in one of those keys, so that it blocks sending wherever it is a member."""
        request = pb.DistrustContactRequest(name=name, account=account)
        await self.api.distrust_contact(request)

    async def offer_link(self, show: Show, confirm: Confirm, *, recovery_phrase: str | None = None) -> str:
        """Links a further device, and gives its id once it has the history.

        `show` gets the link for the other device's `join_link`. `confirm` gets a code, and returns True only if the
        user says that both devices show it.
        """
        request = pb.OfferLinkRequest(recovery_phrase=recovery_phrase)
        async with aclosing(self.api.offer_link(request)) as steps:
            async for step in steps:
                if step.HasField("linked"):
                    return step.linked
                if step.HasField("link"):
                    await ask(show, step.link)
                elif step.HasField("code"):
                    await self._confirm_link(step.code, confirm)
        raise OutcomeUnknownError("the daemon ended the link without a result")

    async def join_link(self, link: str, confirm: Confirm) -> pb.Profile:
        """Makes this new home a device of the account that offered the link. `confirm` is as for `offer_link`."""
        request = pb.JoinLinkRequest(link=link, passphrase=self._session.passphrase)
        async with aclosing(self.api.join_link(request)) as steps:
            async for step in steps:
                if step.HasField("linked"):
                    return step.linked
                if step.HasField("code"):
                    await self._confirm_link(step.code, confirm)
        raise OutcomeUnknownError("the daemon ended the link without a result")

    async def list_devices(self) -> list[pb.Device]:
        """Asks the relay for this account's devices that are not revoked."""
        return list((await self.api.list_devices(pb.ListDevicesRequest())).devices)

    async def name_device(self, name: str, *, device: str = "") -> None:
        """Names this device, or another of the account. Only the account's own devices learn the name."""
        await self.api.name_device(pb.NameDeviceRequest(device=device, name=name))

    async def revoke_device(self, device: str, *, recovery_phrase: str | None = None) -> pb.Queued | None:
        """Shuts a device of this account out of the relay and out of every group, for good.

        This device needs no phrase to revoke itself.
        """
        request = pb.RevokeDeviceRequest(device=device, recovery_phrase=recovery_phrase)
        return queued(await self.api.revoke_device(request))

    async def delete_account(self, name: str, *, recovery_phrase: str | None = None) -> None:
        """Deletes this account for good, with all its devices. `name` must be its own."""
        request = pb.DeleteAccountRequest(name=name, recovery_phrase=recovery_phrase)
        await self.api.delete_account(request)

    async def set_push_token(self, token: str | None) -> None:
        """Sets or clears what the operator's push service is given when this device is offline and has mail."""
        await self.api.set_push_token(pb.SetPushTokenRequest(token=token))

    async def get_recovery_phrase(self) -> str | None:
        """Gives the 24 words that are the account, if this device holds its key."""
        answer = await self.api.get_recovery_phrase(pb.GetRecoveryPhraseRequest())
        return answer.recovery_phrase or None

    async def replace_account_key(self, *keep: str, recovery_phrase: str | None = None) -> str:
        """Gives the account a new key, and returns its phrase. All other devices but those to `keep` are revoked."""
        request = pb.ReplaceAccountKeyRequest(keep=keep, recovery_phrase=recovery_phrase)
        return (await self.api.replace_account_key(request)).recovery_phrase

    async def forget_recovery_phrase(self) -> None:
        """Erases the account's key from this device."""
        await self.api.forget_recovery_phrase(pb.ForgetRecoveryPhraseRequest())

    async def set_passphrase(self, passphrase: str) -> None:
        """Locks the home with another passphrase."""
        await self._relock(pb.SetPassphraseRequest(passphrase=passphrase))

    async def remove_passphrase(self) -> None:
        """Unlocks the home for good."""
        await self._relock(pb.SetPassphraseRequest(remove=True))

    async def _relock(self, request: pb.SetPassphraseRequest) -> None:
        await self.api.set_passphrase(request)
        self._session.note_passphrase(request.passphrase or None)

    async def _confirm_link(self, code: str, confirm: Confirm) -> None:
        # Only True counts, since the text "no" is a true value too.
        request = pb.ConfirmLinkRequest(code=code, matches=await ask(confirm, code) is True)
        await self.api.confirm_link(request)
