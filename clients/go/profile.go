package sheaf

import (
	"context"

	"sheaf.invalid/sheaf/sheafpb"
)

// ProfileUpdate is a change to the account's profile. What is nil stays as it is, and what is empty is
// removed.
type ProfileUpdate struct {
	_           growing
	DisplayName *string
	// Avatar is a PNG, JPEG, WebP or GIF of under 256 KiB.
	Avatar *[]byte
}

// UpdateProfile sets what the members of this account's accepted conversations see of it.
func (c *Client) UpdateProfile(ctx context.Context, update ProfileUpdate) (*sheafpb.Profile, error) {
	response, err := c.api.UpdateProfile(ctx, &sheafpb.UpdateProfileRequest{DisplayName: update.DisplayName, Avatar: image(update.Avatar)})
	return response.GetProfile(), err
}

// Image gives an Avatar or a group's Image. An id always stands for the same bytes.
func (c *Client) Image(ctx context.Context, id string) (*sheafpb.Image, error) {
	response, err := c.api.GetImage(ctx, &sheafpb.GetImageRequest{Id: id})
	return response.GetImage(), err
}

// NameDevice names a device of this account, or this one for "". Only those devices learn the name.
func (c *Client) NameDevice(ctx context.Context, device, name string) error {
	return done(c.api.NameDevice(ctx, &sheafpb.NameDeviceRequest{Device: device, Name: name}))
}

// AccountState gives an app's private state, which all this account's devices share.
func (c *Client) AccountState(ctx context.Context) (map[string][]byte, error) {
	response, err := c.api.GetAccountState(ctx, &sheafpb.GetAccountStateRequest{})
	return response.GetState(), err
}

// SetAccountState sets keys of that state, and removes those whose value is empty.
func (c *Client) SetAccountState(ctx context.Context, state map[string][]byte) error {
	return done(c.api.SetAccountState(ctx, &sheafpb.SetAccountStateRequest{State: state}))
}
