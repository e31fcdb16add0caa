package sheaf

import (
	"context"
	"iter"
	"slices"

	"sheaf.invalid/sheaf/sheafpb"
)

// Draft is a message to send.
type Draft struct {
	_ growing
	// Text may be empty beside Custom or an attachment. With Custom, it has at most 256 KiB.
	Text string
	// ReplyTo is the id of the message that this one answers.
	ReplyTo string
	// Custom is content of a type that the app defines.
	Custom *sheafpb.Custom
	// Mentions are the names of the accounts that it addresses.
	Mentions []string
	// Silent makes it count as neither unread nor activity.
	Silent bool
	// IdempotencyKey is random by default. A draft with a key that the group has seen from this device
	// sends nothing, so set one to send again safely after [ErrOutcomeUnknown] or the app's own restart.
	IdempotencyKey string
}

func (d Draft) request(group string) *sheafpb.SendMessageRequest {
	return &sheafpb.SendMessageRequest{
		Group:          group,
		Text:           d.Text,
		ReplyTo:        optional(d.ReplyTo),
		Custom:         d.Custom,
		Mentions:       d.Mentions,
		Silent:         d.Silent,
		IdempotencyKey: d.IdempotencyKey,
	}
}

// Send sends a message exactly once, even if the daemon restarts meanwhile. It returns when the relay
// has the message or is out of reach.
func (c *Client) Send(ctx context.Context, group string, draft Draft) (*sheafpb.SendMessageResponse, error) {
	return c.api.SendMessage(ctx, draft.request(group))
}

// ForwardOptions are the optional arguments of [Client.Forward].
type ForwardOptions struct {
	_ growing
	// IdempotencyKey is as in [Draft].
	IdempotencyKey string
}

// Forward sends a copy of a message to the group to, as [Client.Send] does. Its file is not uploaded again.
func (c *Client) Forward(ctx context.Context, group, message, to string, options ForwardOptions) (*sheafpb.ForwardMessageResponse, error) {
	request := &sheafpb.ForwardMessageRequest{Group: to, FromGroup: group, Message: message, IdempotencyKey: options.IdempotencyKey}
	return c.api.ForwardMessage(ctx, request)
}

// Report shows another account's message to the relay's operator, with proof of who sent it.
func (c *Client) Report(ctx context.Context, group, message, reason string) error {
	return done(c.api.ReportMessage(ctx, &sheafpb.ReportMessageRequest{Group: group, Message: message, Reason: reason}))
}

// Edit replaces the text of a message of this account.
func (c *Client) Edit(ctx context.Context, group, message, text string) (*sheafpb.Queued, error) {
	return queued(c.api.EditMessage(ctx, &sheafpb.EditMessageRequest{Group: group, Message: message, Text: text}))
}

// EditCustom replaces the text and the custom content of a message of this account.
func (c *Client) EditCustom(ctx context.Context, group, message, text string, custom *sheafpb.Custom) (*sheafpb.Queued, error) {
	return queued(c.api.EditMessage(ctx, &sheafpb.EditMessageRequest{Group: group, Message: message, Text: text, Custom: custom}))
}

// Delete deletes a message for everybody. It is for the author and, in a group, for admins.
func (c *Client) Delete(ctx context.Context, group, message string) (*sheafpb.Queued, error) {
	return queued(c.api.DeleteMessage(ctx, &sheafpb.DeleteMessageRequest{Group: group, Message: message}))
}

// React adds a reaction of 1 to 64 bytes to a message.
func (c *Client) React(ctx context.Context, group, message, emoji string) (*sheafpb.Queued, error) {
	return queued(c.api.React(ctx, &sheafpb.ReactRequest{Group: group, Message: message, Emoji: emoji}))
}

// Unreact takes a reaction back.
func (c *Client) Unreact(ctx context.Context, group, message, emoji string) (*sheafpb.Queued, error) {
	return queued(c.api.React(ctx, &sheafpb.ReactRequest{Group: group, Message: message, Emoji: emoji, Remove: true}))
}

// MarkReadOptions are the optional arguments of [Client.MarkRead].
type MarkReadOptions struct {
	_ growing
	// Message is the last one read. The default is the newest.
	Message string
	// NoReceipt tells nobody, not even this account's other devices.
	NoReceipt bool
}

// MarkRead marks a group's messages as read, and queues a read receipt.
func (c *Client) MarkRead(ctx context.Context, group string, options MarkReadOptions) error {
	request := &sheafpb.MarkReadRequest{Group: group, Message: optional(options.Message), NoReceipt: options.NoReceipt}
	return done(c.api.MarkRead(ctx, request))
}

// SetTyping tells the members who are connected that this account is typing, or has stopped. Call it
// on every key press.
func (c *Client) SetTyping(ctx context.Context, group string, typing bool) error {
	return done(c.api.SetTyping(ctx, &sheafpb.SetTypingRequest{Group: group, Typing: typing}))
}

// Message gives one message as it is now.
func (c *Client) Message(ctx context.Context, group, message string) (*sheafpb.Message, error) {
	response, err := c.api.GetMessage(ctx, &sheafpb.GetMessageRequest{Group: group, Message: message})
	return response.GetMessage(), err
}

// HistoryOptions are the optional arguments of [Client.History].
type HistoryOptions struct {
	_ growing
	// Before is the Position of a message: only older ones are given. 0 starts with the newest.
	Before uint64
	// PageSize is how many messages are fetched at a time: 50 by default, and at most 1,000.
	PageSize uint32
}

// History gives a group's messages as they are now, newest first. It fetches a page only when the
// loop reaches it. An error is the last item.
func (c *Client) History(ctx context.Context, group string, options HistoryOptions) iter.Seq2[*sheafpb.Message, error] {
	return func(yield func(*sheafpb.Message, error) bool) {
		request := &sheafpb.ListMessagesRequest{Group: group, Limit: options.PageSize}
		if options.Before != 0 {
			request.Before = &options.Before
		}
		for {
			page, err := c.api.ListMessages(ctx, request)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, message := range slices.Backward(page.Messages) {
				if !yield(message, nil) {
					return
				}
			}
			if request.Before = page.Older; page.Older == nil {
				return
			}
		}
	}
}
