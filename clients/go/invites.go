package sheaf

import (
	"context"
	"time"

	"sheaf.invalid/sheaf/sheafpb"
)

// InviteLinkOptions limit a link. The zero value lets anybody in the realm in, until it is revoked.
type InviteLinkOptions struct {
	_ growing
	// ExpiresAfter is how long it works.
	ExpiresAfter time.Duration
	// Uses is how many accounts it lets in.
	Uses uint32
	// NeedsApproval has an admin approve each of them.
	NeedsApproval bool
}

// CreateInviteLink makes a link by which accounts join a group. It is for admins.
func (c *Client) CreateInviteLink(ctx context.Context, group string, options InviteLinkOptions) (*sheafpb.CreateInviteLinkResponse, error) {
	after, err := seconds(options.ExpiresAfter, "the link's lifetime")
	if err != nil {
		return nil, err
	}
	return c.api.CreateInviteLink(ctx, &sheafpb.CreateInviteLinkRequest{
		Group: group, ExpiresAfter: after, Uses: options.Uses, NeedsApproval: options.NeedsApproval,
	})
}

// InviteLinks lists the group's links that are not revoked, used up or expired.
func (c *Client) InviteLinks(ctx context.Context, group string) ([]*sheafpb.InviteLink, error) {
	response, err := c.api.ListInviteLinks(ctx, &sheafpb.ListInviteLinksRequest{Group: group})
	return response.GetLinks(), err
}

// RevokeInviteLink ends the link with this id or URL, and the requests that came by it.
func (c *Client) RevokeInviteLink(ctx context.Context, group, link string) (*sheafpb.Queued, error) {
	return queued(c.api.RevokeInviteLink(ctx, &sheafpb.RevokeInviteLinkRequest{Group: group, Link: link}))
}

// JoinGroup asks to join by a link. A Joined event follows once this account has been let in.
func (c *Client) JoinGroup(ctx context.Context, url string) (*sheafpb.JoinGroupResponse, error) {
	return c.api.JoinGroup(ctx, &sheafpb.JoinGroupRequest{Url: url})
}

// JoinRequests lists who waits for an admin's approval.
func (c *Client) JoinRequests(ctx context.Context, group string) ([]*sheafpb.JoinRequest, error) {
	response, err := c.api.ListJoinRequests(ctx, &sheafpb.ListJoinRequestsRequest{Group: group})
	return response.GetRequests(), err
}

// AnswerJoinRequest lets such an account in, or turns it down.
func (c *Client) AnswerJoinRequest(ctx context.Context, group, name string, approve bool) (*sheafpb.Queued, error) {
	return queued(c.api.AnswerJoinRequest(ctx, &sheafpb.AnswerJoinRequestRequest{Group: group, Name: name, Approve: approve}))
}
