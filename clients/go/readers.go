package sheaf

import (
	"context"

	"sheaf.invalid/sheaf/sheafpb"
)

// Readers lists the readers whose cursors the home keeps. [EventOptions.Reader] makes one.
func (c *Client) Readers(ctx context.Context) ([]*sheafpb.Reader, error) {
	response, err := c.api.ListReaders(ctx, &sheafpb.ListReadersRequest{})
	return response.GetReaders(), err
}

// AdvanceReader records that a reader has handled the event with this cursor, for a loop that ends
// with that event.
func (c *Client) AdvanceReader(ctx context.Context, name string, cursor uint64) error {
	return done(c.api.AdvanceReader(ctx, &sheafpb.AdvanceReaderRequest{Name: name, Cursor: cursor}))
}

// ForgetReader forgets a reader, so that the next of this name is new.
func (c *Client) ForgetReader(ctx context.Context, name string) error {
	return done(c.api.ForgetReader(ctx, &sheafpb.ForgetReaderRequest{Name: name}))
}

// reading is how far a loop over events has come.
type reading struct {
	client *Client
	// reader is nil if the home keeps no cursor for the loop.
	reader *string
	// handled is the cursor of the last event handled, and recorded the last that the home was told.
	handled, recorded uint64
}

// record makes one attempt at telling the home, if there is anything to tell.
func (r *reading) record(ctx context.Context) error {
	if r.reader == nil || r.recorded == r.handled {
		return nil
	}
	request := &sheafpb.AdvanceReaderRequest{Name: *r.reader, Cursor: r.handled}
	err := r.client.try(ctx, sheafpb.DaemonService_AdvanceReader_FullMethodName, request, &sheafpb.AdvanceReaderResponse{})
	if err == nil {
		r.recorded = r.handled
	}
	return err
}
