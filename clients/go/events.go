package sheaf

import (
	"context"
	"errors"
	"iter"

	"sheaf.invalid/sheaf/sheafpb"
)

// EventOptions choose what [Client.Events] gives. The zero value gives every event, old and new.
type EventOptions struct {
	_ growing
	// Reader is a name under which the home keeps the cursor. The sequence starts with the first event
	// that has not been handled, and an event counts as handled once the loop goes on to the next. After
	// and FromNow then apply only to a new reader, and Group must be empty.
	Reader string
	// Group leaves out the events of all other groups.
	Group string
	// After is the cursor of the last event that the app has dealt with.
	After uint64
	// FromNow starts after the last stored event, whatever After says. "Now" is the first event.
	FromNow bool
	// StoredOnly ends the sequence with the last stored event.
	StoredOnly bool
}

// errBreak ends an attempt because the loop over a sequence has ended.
var errBreak = errors.New("break")

// Events gives the device's events in order. It resumes when the daemon restarts, and neither loses
// nor repeats a stored event. An error is the last item.
//
// Unless StoredOnly is set, the first event is a Connection, and the sequence waits for the daemon
// for as long as ctx lasts. When it loses the daemon, it gives a Connection that is not online.
func (c *Client) Events(ctx context.Context, options EventOptions) iter.Seq2[*sheafpb.Event, error] {
	return func(yield func(*sheafpb.Event, error) bool) {
		request := &sheafpb.ReadEventsRequest{
			Reader:  optional(options.Reader),
			Group:   options.Group,
			After:   options.After,
			FromNow: options.FromNow,
			Follow:  !options.StoredOnly,
		}
		if err := c.readEvents(ctx, request, yield); err != nil && err != errBreak {
			yield(nil, err)
		}
	}
}

func (c *Client) readEvents(ctx context.Context, request *sheafpb.ReadEventsRequest, yield func(*sheafpb.Event, error) bool) error {
	reading := reading{client: c, reader: request.Reader}
	return c.retry(ctx, request, func(ctx context.Context) error {
		var heard bool
		err := reading.record(ctx)
		if err == nil {
			err = receive(ctx, c.api.ReadEvents, request, func(response *sheafpb.ReadEventsResponse) error {
				heard, request.FromNow, request.After = true, false, response.Event.GetCursor()
				if !yield(response.Event, nil) {
					return errBreak
				}
				reading.handled = request.After
				return reading.record(ctx)
			})
		}
		if err == nil && request.Follow {
			err = &fault{error: errors.New("the daemon ended the stream"), passing: true}
		}
		// A daemon that cannot be started again needs somebody's attention, so the patience may run out.
		_, broken := errors.AsType[*StartError](c.daemon.lastFailure())
		if !passing(err) || ended(ctx) || c.life.Err() != nil || !heard && (broken || !request.Follow) {
			return err
		}
		if heard && request.Follow && !yield(daemonLost(request.After), nil) {
			return errBreak
		}
		return keepWaiting{err}
	})
}

func daemonLost(cursor uint64) *sheafpb.Event {
	connection := &sheafpb.Event_Connection{Reason: ErrUnavailable.Error()}
	return &sheafpb.Event{Cursor: cursor, Kind: &sheafpb.Event_Connection_{Connection: connection}}
}
