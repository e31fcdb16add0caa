package sheaf

import (
	"context"

	"sheaf.invalid/sheaf/sheafpb"
)

// Status describes the daemon and its device. It works before the home is registered.
func (c *Client) Status(ctx context.Context) (*sheafpb.GetStatusResponse, error) {
	return c.api.GetStatus(ctx, &sheafpb.GetStatusRequest{})
}

// Register makes an account on the relay that invite, a sheaf:// URL, names. Repeating it only takes
// over the invite's addresses.
func (c *Client) Register(ctx context.Context, name, invite string) (*sheafpb.Profile, error) {
	return c.enrol(ctx, &sheafpb.InitRequest{Name: name, Invite: invite})
}

// Recover makes the home a further device of the account that has the recovery phrase.
func (c *Client) Recover(ctx context.Context, name, invite string, phrase Secret) (*sheafpb.Profile, error) {
	return c.enrol(ctx, &sheafpb.InitRequest{Name: name, Invite: invite, RecoveryPhrase: new(string(phrase))})
}

func (c *Client) enrol(ctx context.Context, request *sheafpb.InitRequest) (*sheafpb.Profile, error) {
	request.Passphrase = optional(c.passphrase)
	response, err := c.api.Init(ctx, request)
	return response.GetProfile(), err
}

// Sync catches up with the relay and carries out what is queued. The daemon also does so by itself.
func (c *Client) Sync(ctx context.Context) error {
	return done(c.api.Sync(ctx, &sheafpb.SyncRequest{}))
}

// SetBlocked blocks an account or lifts the block. Its invitations are declined, and the direct
// conversation with it is left. Its messages in other groups still arrive.
func (c *Client) SetBlocked(ctx context.Context, name string, blocked bool) error {
	return done(c.api.SetBlocked(ctx, &sheafpb.SetBlockedRequest{Name: name, Blocked: blocked}))
}

// Blocked lists the names of the blocked accounts.
func (c *Client) Blocked(ctx context.Context) ([]string, error) {
	response, err := c.api.ListBlocked(ctx, &sheafpb.ListBlockedRequest{})
	return response.GetNames(), err
}

// Contacts lists the account keys seen under a name or one like it, with their safety numbers.
func (c *Client) Contacts(ctx context.Context, name string) ([]*sheafpb.Contact, error) {
	response, err := c.api.ListContacts(ctx, &sheafpb.ListContactsRequest{Name: name})
	return response.GetContacts(), err
}

// TrustContact accepts one of those keys, so that it no longer blocks sending.
func (c *Client) TrustContact(ctx context.Context, name, account string) error {
	return done(c.api.TrustContact(ctx, &sheafpb.TrustContactRequest{Name: name, Account: account}))
}

// DistrustContact withdraws the trust in one of those keys, so that it blocks sending wherever it is
// a member.
func (c *Client) DistrustContact(ctx context.Context, name, account string) error {
	return done(c.api.DistrustContact(ctx, &sheafpb.DistrustContactRequest{Name: name, Account: account}))
}

// Devices asks the relay for this account's devices that are not revoked.
func (c *Client) Devices(ctx context.Context) ([]*sheafpb.Device, error) {
	response, err := c.api.ListDevices(ctx, &sheafpb.ListDevicesRequest{})
	return response.GetDevices(), err
}

// RevokeDevice shuts a device of this account out of the relay and every group, for good. The
// recovery phrase may be empty if this device holds the account's key, or revokes itself. Without the
// relay the revocation is queued; the same call on [Client.API] tells whether it is.
func (c *Client) RevokeDevice(ctx context.Context, device string, phrase Secret) error {
	return done(c.api.RevokeDevice(ctx, &sheafpb.RevokeDeviceRequest{Device: device, RecoveryPhrase: optional(phrase)}))
}

// DeleteAccount deletes this account for good, with all its devices. The name must be its own. The
// recovery phrase may be empty if this device holds the account's key.
func (c *Client) DeleteAccount(ctx context.Context, name string, phrase Secret) error {
	return done(c.api.DeleteAccount(ctx, &sheafpb.DeleteAccountRequest{Name: name, RecoveryPhrase: optional(phrase)}))
}

// SetPushToken sets what the relay gives its operator's push service when this device is offline
// and has mail. An empty token clears it.
func (c *Client) SetPushToken(ctx context.Context, token Secret) error {
	return done(c.api.SetPushToken(ctx, &sheafpb.SetPushTokenRequest{Token: optional(token)}))
}

// RecoveryPhrase gives the 24 words that recover the account, or "" if this device does not hold
// the account's key. Whoever has them is the account.
func (c *Client) RecoveryPhrase(ctx context.Context) (Secret, error) {
	response, err := c.api.GetRecoveryPhrase(ctx, &sheafpb.GetRecoveryPhraseRequest{})
	return Secret(response.GetRecoveryPhrase()), err
}

// ReplaceAccountKey gives the account a new key, and returns its recovery phrase. This device and
// those to keep stay, and all others are revoked. The present phrase may be empty if this device
// holds the account's key.
func (c *Client) ReplaceAccountKey(ctx context.Context, phrase Secret, keep ...string) (Secret, error) {
	response, err := c.api.ReplaceAccountKey(ctx, &sheafpb.ReplaceAccountKeyRequest{Keep: keep, RecoveryPhrase: optional(phrase)})
	return Secret(response.GetRecoveryPhrase()), err
}

// ForgetRecoveryPhrase erases the account's key from this device.
func (c *Client) ForgetRecoveryPhrase(ctx context.Context) error {
	return done(c.api.ForgetRecoveryPhrase(ctx, &sheafpb.ForgetRecoveryPhraseRequest{}))
}

// SetPassphrase locks the home with another passphrase of 1 to 1,024 bytes.
func (c *Client) SetPassphrase(ctx context.Context, passphrase Secret) error {
	return c.relock(ctx, &sheafpb.SetPassphraseRequest{Passphrase: new(string(passphrase))})
}

// RemovePassphrase unlocks the home for good.
func (c *Client) RemovePassphrase(ctx context.Context) error {
	return c.relock(ctx, &sheafpb.SetPassphraseRequest{Remove: true})
}

func (c *Client) relock(ctx context.Context, request *sheafpb.SetPassphraseRequest) error {
	_, err := c.api.SetPassphrase(ctx, request)
	if err == nil && c.daemon != nil && c.home == nil {
		c.daemon.passphrase.Store(new(Secret(request.GetPassphrase())))
	}
	return err
}
