package sheaf

import (
	"context"
	"errors"

	"sheaf.invalid/sheaf/sheafpb"
)

// OfferLink links a further device to this account, and returns its id once it has the history.
//
// It calls show with a link, which serves one [Client.JoinLink] within 10 minutes. Then it calls
// confirm, which shows the code and reports whether the user sees the same on the other device.
// The recovery phrase may be empty if this device holds the account's key.
func (c *Client) OfferLink(ctx context.Context, phrase Secret, show func(link string), confirm func(code string) bool) (string, error) {
	var device string
	request := &sheafpb.OfferLinkRequest{RecoveryPhrase: optional(phrase)}
	err := c.retry(ctx, request, func(ctx context.Context) error {
		var begun bool
		err := receive(ctx, c.api.OfferLink, request, func(response *sheafpb.OfferLinkResponse) error {
			begun = true
			switch step := response.Step.(type) {
			case *sheafpb.OfferLinkResponse_Link:
				show(step.Link)
			case *sheafpb.OfferLinkResponse_Code:
				return c.confirmLink(ctx, step.Code, confirm)
			case *sheafpb.OfferLinkResponse_Linked:
				device = step.Linked
			}
			return nil
		})
		return endOfLink(err, begun, device != "")
	})
	return device, err
}

// JoinLink makes this home, which is not registered, a device of the account that offered the link.
// It calls confirm as [Client.OfferLink] does. Earlier messages appear in [Client.History], and not
// as events.
func (c *Client) JoinLink(ctx context.Context, link string, confirm func(code string) bool) (*sheafpb.Profile, error) {
	var profile *sheafpb.Profile
	request := &sheafpb.JoinLinkRequest{Link: link, Passphrase: optional(c.passphrase)}
	err := c.retry(ctx, request, func(ctx context.Context) error {
		var begun bool
		err := receive(ctx, c.api.JoinLink, request, func(response *sheafpb.JoinLinkResponse) error {
			begun = true
			switch step := response.Step.(type) {
			case *sheafpb.JoinLinkResponse_Code:
				return c.confirmLink(ctx, step.Code, confirm)
			case *sheafpb.JoinLinkResponse_Linked:
				profile = step.Linked
			}
			return nil
		})
		return endOfLink(err, begun, profile != nil)
	})
	return profile, err
}

func (c *Client) confirmLink(ctx context.Context, code string, confirm func(string) bool) error {
	return done(c.api.ConfirmLink(ctx, &sheafpb.ConfirmLinkRequest{Code: code, Matches: confirm(code)}))
}

// endOfLink is the result of an attempt. A link that has begun does not outlast its daemon.
func endOfLink(err error, begun, linked bool) error {
	switch {
	case linked:
		return nil
	case err == nil:
		return &fault{error: errors.New("the link ended without a result"), sent: true}
	case begun:
		return lastAttempt{err}
	}
	return err
}
