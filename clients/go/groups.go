package sheaf

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"sheaf.invalid/sheaf/sheafpb"
)

// Groups lists every group and direct conversation that the device is or was in.
func (c *Client) Groups(ctx context.Context) ([]*sheafpb.Group, error) {
	var groups []*sheafpb.Group
	request := &sheafpb.ListGroupsRequest{}
	err := c.retry(ctx, request, func(ctx context.Context) error {
		groups = nil
		return receive(ctx, c.api.ListGroups, request, func(response *sheafpb.ListGroupsResponse) error {
			groups = append(groups, response.Group)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return groups, nil
}

// Group gives a group and all its members, as of one moment.
func (c *Client) Group(ctx context.Context, group string) (*sheafpb.GetGroupResponse, error) {
	whole := &sheafpb.GetGroupResponse{}
	request := &sheafpb.GetGroupRequest{Group: group}
	err := c.retry(ctx, request, func(ctx context.Context) error {
		whole.Reset()
		return receive(ctx, c.api.GetGroup, request, func(part *sheafpb.GetGroupResponse) error {
			proto.Merge(whole, part)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return whole, nil
}

// ResolveGroup finds the group that a person means by a title, the start of an id, or "@name". If
// several fit, the [RefusedError] has them as its candidates.
func (c *Client) ResolveGroup(ctx context.Context, query string) (*sheafpb.Group, error) {
	response, err := c.api.ResolveGroup(ctx, &sheafpb.ResolveGroupRequest{Query: query})
	return response.GetGroup(), err
}

// CreateGroup founds a group with this account as its admin, exactly once even if the daemon restarts
// meanwhile. An unknown name makes nothing.
func (c *Client) CreateGroup(ctx context.Context, title string, names ...string) (*sheafpb.CreateGroupResponse, error) {
	return c.CreateGroupWithKey(ctx, "", title, names...)
}

// CreateGroupWithKey is [Client.CreateGroup] with an idempotency key: calls with the same key found one
// group between them, also after [ErrOutcomeUnknown] or the app's own restart. Empty means a random one.
func (c *Client) CreateGroupWithKey(ctx context.Context, key, title string, names ...string) (*sheafpb.CreateGroupResponse, error) {
	request := &sheafpb.CreateGroupRequest{Title: title, Names: names, IdempotencyKey: key}
	return c.api.CreateGroup(ctx, request)
}

// OpenDirect gives the direct conversation with an account, and starts it if there is none.
func (c *Client) OpenDirect(ctx context.Context, name string) (*sheafpb.OpenDirectResponse, error) {
	return c.api.OpenDirect(ctx, &sheafpb.OpenDirectRequest{Name: name})
}

// GroupUpdate is a change to a group. What is nil stays as it is.
type GroupUpdate struct {
	_                  growing
	Title, Description *string
	// DisappearAfter is how long new messages last, rounded up to a second. 0 lets them stay.
	DisappearAfter *time.Duration
	// Image is a PNG, JPEG, WebP or GIF of under 256 KiB. An empty one removes it.
	Image *[]byte
	// State sets keys of an app's own data, and removes those whose value is empty.
	State map[string][]byte
	// SharesHistory lets joiners have the recent messages.
	SharesHistory *bool
}

// UpdateGroup is for admins, and for both sides of a direct conversation, which has only a
// disappearing time and state.
func (c *Client) UpdateGroup(ctx context.Context, group string, update GroupUpdate) (*sheafpb.Queued, error) {
	request := &sheafpb.UpdateGroupRequest{
		Group: group, Title: update.Title, Description: update.Description,
		Image: image(update.Image), State: update.State, SharesHistory: update.SharesHistory,
	}
	if update.DisappearAfter != nil {
		after, err := seconds(*update.DisappearAfter, "the disappearing time")
		if err != nil {
			return nil, err
		}
		request.DisappearAfter = &after
	}
	return queued(c.api.UpdateGroup(ctx, request))
}

// AddMembers adds accounts with all their devices. The response names those that it skipped.
func (c *Client) AddMembers(ctx context.Context, group string, names ...string) (*sheafpb.AddMembersResponse, error) {
	return c.api.AddMembers(ctx, &sheafpb.AddMembersRequest{Group: group, Names: names})
}

// RemoveMembers removes accounts, given by name or id, with all their devices.
func (c *Client) RemoveMembers(ctx context.Context, group string, members ...string) (*sheafpb.Queued, error) {
	return queued(c.api.RemoveMembers(ctx, &sheafpb.RemoveMembersRequest{Group: group, Members: members}))
}

// SetAdmin makes members, given by name or id, admins or ordinary members. One admin must remain.
func (c *Client) SetAdmin(ctx context.Context, group string, admin bool, members ...string) (*sheafpb.Queued, error) {
	return queued(c.api.SetAdmin(ctx, &sheafpb.SetAdminRequest{Group: group, Members: members, Admin: admin}))
}

// SetAnyoneMayAdd says whether members who are not admins may add others.
func (c *Client) SetAnyoneMayAdd(ctx context.Context, group string, anyone bool) (*sheafpb.Queued, error) {
	return queued(c.api.SetPolicy(ctx, &sheafpb.SetPolicyRequest{Group: group, AnyoneMayAdd: &anyone}))
}

// NameHeir names the member that takes over if no admin can act, or nobody for "". Trust an heir as
// you would an admin.
func (c *Client) NameHeir(ctx context.Context, group, member string) (*sheafpb.Queued, error) {
	return queued(c.api.NameHeir(ctx, &sheafpb.NameHeirRequest{Group: group, Member: optional(member)}))
}

// RefoundGroup founds a new group with the settings and members of one that has no admin left.
func (c *Client) RefoundGroup(ctx context.Context, group string) (*sheafpb.RefoundGroupResponse, error) {
	return c.api.RefoundGroup(ctx, &sheafpb.RefoundGroupRequest{Group: group})
}

// RotateKeys replaces this device's keys in a group now. The daemon also does so by itself.
func (c *Client) RotateKeys(ctx context.Context, group string) (*sheafpb.Queued, error) {
	return queued(c.api.RotateKeys(ctx, &sheafpb.RotateKeysRequest{Group: group}))
}

// LeaveGroup takes this account out of a group. The history stays.
func (c *Client) LeaveGroup(ctx context.Context, group string) (*sheafpb.Queued, error) {
	return queued(c.api.LeaveGroup(ctx, &sheafpb.LeaveGroupRequest{Group: group}))
}

// AcceptGroup accepts an invitation, as sending to the group also does.
func (c *Client) AcceptGroup(ctx context.Context, group string) error {
	return done(c.api.AcceptGroup(ctx, &sheafpb.AcceptGroupRequest{Group: group}))
}

// DeclineGroup turns an invitation down: the account leaves, and the group is no longer listed.
func (c *Client) DeclineGroup(ctx context.Context, group string) error {
	return done(c.api.DeclineGroup(ctx, &sheafpb.DeclineGroupRequest{Group: group}))
}

// ExportSecret derives 32 bytes that all members share, for a purpose named by label. Export again
// after a Changed event.
func (c *Client) ExportSecret(ctx context.Context, group, label string) (*sheafpb.ExportSecretResponse, error) {
	return c.api.ExportSecret(ctx, &sheafpb.ExportSecretRequest{Group: group, Label: label})
}
