package sheaf

import (
	"context"

	"sheaf.invalid/sheaf/sheafpb"
)

// ConversationsOptions are the optional arguments of [Client.Conversations].
type ConversationsOptions struct {
	_ growing
	// Archived gives the archived conversations, in place of all others.
	Archived bool
	// After is the Next of the page before.
	After string
	// Limit is 50 by default, and at most 1,000.
	Limit uint32
}

// Conversations gives a page of conversations with their last messages: the pinned, and then the latest.
func (c *Client) Conversations(ctx context.Context, options ConversationsOptions) (*sheafpb.ListConversationsResponse, error) {
	request := &sheafpb.ListConversationsRequest{Archived: options.Archived, After: optional(options.After), Limit: options.Limit}
	return c.api.ListConversations(ctx, request)
}

// Preferences are what the user chooses for a conversation. What is nil stays as it is.
type Preferences struct {
	_ growing
	// MutedUntil is in seconds since 1970. Until then only mentions are notified.
	MutedUntil *uint64
	// Archived moves it to the archive.
	Archived *bool
	// Pinned lists it before all that are not.
	Pinned *bool
	// MarkedUnread shows it as unread until the next [Client.MarkRead].
	MarkedUnread *bool
}

// SetPreferences mutes, archives, pins or marks a conversation, on all this account's devices.
func (c *Client) SetPreferences(ctx context.Context, group string, to Preferences) error {
	return done(c.api.SetPreferences(ctx, &sheafpb.SetPreferencesRequest{
		Group: group, MutedUntil: to.MutedUntil, Archived: to.Archived, Pinned: to.Pinned, MarkedUnread: to.MarkedUnread,
	}))
}

// TimelineOptions are the optional arguments of [Client.Timeline]. Of the first four, the first that is
// set says where the page lies. With none, it is the newest.
type TimelineOptions struct {
	_ growing
	// Before is the Older of another page.
	Before *uint64
	// After is the Newer of another page.
	After *uint64
	// Around is the id of the message that is to be in the middle.
	Around string
	// FirstUnread does that for the first unread message.
	FirstUnread bool
	// Limit is 50 by default, and at most 1,000.
	Limit uint32
	// WithSilent gives the silent messages too.
	WithSilent bool
}

// Timeline gives a page of messages, with joins and other news between them.
func (c *Client) Timeline(ctx context.Context, group string, options TimelineOptions) (*sheafpb.GetTimelineResponse, error) {
	request := &sheafpb.GetTimelineRequest{Group: group, Limit: options.Limit, WithSilent: options.WithSilent}
	switch {
	case options.Before != nil:
		request.Anchor = &sheafpb.GetTimelineRequest_Before{Before: *options.Before}
	case options.After != nil:
		request.Anchor = &sheafpb.GetTimelineRequest_After{After: *options.After}
	case options.Around != "":
		request.Anchor = &sheafpb.GetTimelineRequest_Around{Around: options.Around}
	case options.FirstUnread:
		request.Anchor = &sheafpb.GetTimelineRequest_FirstUnread{FirstUnread: true}
	}
	return c.api.GetTimeline(ctx, request)
}

// SearchOptions are the optional arguments of [Client.Search].
type SearchOptions struct {
	_ growing
	// Group leaves out all other conversations.
	Group string
	// Before is the Older of the page before.
	Before *uint64
	// Limit is 50 by default, and at most 1,000.
	Limit uint32
}

// Search gives a page of the messages whose text or file name has every word of query, newest first.
func (c *Client) Search(ctx context.Context, query string, options SearchOptions) (*sheafpb.SearchMessagesResponse, error) {
	return c.api.SearchMessages(ctx, &sheafpb.SearchMessagesRequest{Group: options.Group, Query: query, Before: options.Before, Limit: options.Limit})
}
