# Written by `make generate` from ../_async/account.py. Do not edit.
"""The account: its contacts, its devices and its keys."""

from contextlib import closing

from .._errors import SheafError
from .._io_sync import Confirm, Show, ask
from ..daemon.v1 import daemon_pb2 as pb
from .session import Calls, Effect


class AccountCalls(Calls):
    def get_status(self) -> pb.GetStatusResponse:
        """Describes the daemon and its device. `profile` is absent until the home is registered."""
        return self._session.run(self._session.status, Effect.NONE)

    def init(self, name: str, invite: str, *, recovery_phrase: str | None = None) -> pb.Profile:
        """Registers the home, which may be repeated. With a phrase it becomes a further device of that account."""
        request = pb.InitRequest(
            name=name, invite=invite, recovery_phrase=recovery_phrase, passphrase=self._passphrase()
        )
        return (self._session.call(request, pb.InitResponse, Effect.REPEATABLE)).profile

    def sync(self, *, max_silence_ms: int = 0) -> None:
        """Catches up with the relay and carries out what is queued. The daemon also does so by itself."""
        self._session.call(pb.SyncRequest(max_silence_ms=max_silence_ms), pb.SyncResponse, Effect.NONE)

    def set_blocked(self, name: str, blocked: bool = True) -> None:
        """Blocks an account, so that its invitations are declined, or lifts the block."""
        request = pb.SetBlockedRequest(name=name, blocked=blocked)
        self._session.call(request, pb.SetBlockedResponse, Effect.REPEATABLE)

    def list_blocked(self) -> list[str]:
        """Lists the names of the blocked accounts."""
        return list((self._session.call(pb.ListBlockedRequest(), pb.ListBlockedResponse, Effect.NONE)).names)

    def list_contacts(self, name: str) -> list[pb.Contact]:
        """Lists the account keys seen under a name, each with its safety number."""
        request = pb.ListContactsRequest(name=name)
        return list((self._session.call(request, pb.ListContactsResponse, Effect.NONE)).contacts)

    def trust_contact(self, name: str, account: str) -> None:
        """Accepts one of those keys, so that it no longer blocks sending."""
        request = pb.TrustContactRequest(name=name, account=account)
        self._session.call(request, pb.TrustContactResponse, Effect.REPEATABLE)

    def distrust_contact(self, name: str, account: str) -> None:
        """Withdraws the trust in one of those keys, so that it blocks sending wherever it is a member."""
        request = pb.DistrustContactRequest(name=name, account=account)
        self._session.call(request, pb.DistrustContactResponse, Effect.REPEATABLE)

    def offer_link(self, show: Show, confirm: Confirm, *, recovery_phrase: str | None = None) -> str:
        """Links a further device, and gives its id once it has the history.

        `show` gets the link for the other device's `join_link`. `confirm` gets a code, and returns True only if the
        user says that both devices show it.
        """
        request = pb.OfferLinkRequest(recovery_phrase=recovery_phrase)

        def attempt() -> str:
            with closing(self._session.channel.stream(request, pb.OfferLinkResponse)) as steps:
                while (step := steps.read()) is not None:
                    if step.HasField("linked"):
                        return step.linked
                    if step.HasField("link"):
                        ask(show, step.link)
                    elif step.HasField("code"):
                        self._confirm_link(step.code, confirm)
            raise SheafError("the daemon ended the link without a result")

        return self._session.run(attempt, Effect.ONCE)

    def join_link(self, link: str, confirm: Confirm) -> pb.Profile:
        """Makes this new home a device of the account that offered the link. `confirm` is as for `offer_link`."""
        request = pb.JoinLinkRequest(link=link, passphrase=self._passphrase())

        def attempt() -> pb.Profile:
            with closing(self._session.channel.stream(request, pb.JoinLinkResponse)) as steps:
                while (step := steps.read()) is not None:
                    if step.HasField("linked"):
                        return step.linked
                    if step.HasField("code"):
                        self._confirm_link(step.code, confirm)
            raise SheafError("the daemon ended the link without a result")

        return self._session.run(attempt, Effect.ONCE)

    def list_devices(self) -> list[pb.Device]:
        """Asks the relay for this account's devices that are not revoked."""
        return list((self._session.call(pb.ListDevicesRequest(), pb.ListDevicesResponse, Effect.NONE)).devices)

    def revoke_device(self, device: str, *, recovery_phrase: str | None = None) -> None:
        """Shuts a device of this account out of the relay and out of every group, for good.

        This device needs no phrase to revoke itself.
        """
        request = pb.RevokeDeviceRequest(device=device, recovery_phrase=recovery_phrase)
        self._session.call(request, pb.RevokeDeviceResponse, Effect.ONCE)

    def delete_account(self, name: str, *, recovery_phrase: str | None = None) -> None:
        """Deletes this account for good, with all its devices. `name` must be its own."""
        request = pb.DeleteAccountRequest(name=name, recovery_phrase=recovery_phrase)
        self._session.call(request, pb.DeleteAccountResponse, Effect.REPEATABLE)

    def set_push_token(self, token: str | None) -> None:
        """Sets or clears what the operator's push service is given when this device is offline and has mail."""
        self._session.call(pb.SetPushTokenRequest(token=token), pb.SetPushTokenResponse, Effect.REPEATABLE)

    def get_recovery_phrase(self) -> str | None:
        """Gives the 24 words that are the account, if this device holds its key."""
        answer = self._session.call(pb.GetRecoveryPhraseRequest(), pb.GetRecoveryPhraseResponse, Effect.NONE)
        return answer.recovery_phrase or None

    def forget_recovery_phrase(self) -> None:
        """Erases the account's key from this device."""
        self._session.call(pb.ForgetRecoveryPhraseRequest(), pb.ForgetRecoveryPhraseResponse, Effect.REPEATABLE)

    def set_passphrase(self, passphrase: str) -> None:
        """Locks the home with another passphrase."""
        self._relock(pb.SetPassphraseRequest(passphrase=passphrase))

    def remove_passphrase(self) -> None:
        """Unlocks the home for good."""
        self._relock(pb.SetPassphraseRequest(remove=True))

    def _relock(self, request: pb.SetPassphraseRequest) -> None:
        self._session.call(request, pb.SetPassphraseResponse, Effect.ONCE)
        if self._session.home:
            self._session.home.passphrase = request.passphrase or None

    def _passphrase(self) -> str | None:
        return self._session.home.passphrase if self._session.home else None

    def _confirm_link(self, code: str, confirm: Confirm) -> None:
        # Not any true value: the text "no" is one.
        request = pb.ConfirmLinkRequest(code=code, matches=ask(confirm, code) is True)
        self._session.channel.unary(request, pb.ConfirmLinkResponse)
