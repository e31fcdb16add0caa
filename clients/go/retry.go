package sheaf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"sheaf.invalid/sheaf/sheafpb"
)

const (
	patience     = 30 * time.Second
	firstDelay   = 25 * time.Millisecond
	longestDelay = time.Second
	steadyAfter  = 10 * time.Second
)

// An attempt may wrap its error in one of these.
type (
	// lastAttempt says that the attempt has used up something that another would need.
	lastAttempt struct{ error }
	// keepWaiting says that the client's patience starts again.
	keepWaiting struct{ error }
)

// retry is the one place where calls are repeated. It runs attempt until that gives a result or a
// lasting error, as far as daemon.proto and the client's patience allow. The error is ready for the user.
func (c *Client) retry(ctx context.Context, request proto.Message, attempt func(context.Context) error) error {
	if err := cmp.Or(c.checkHome(), validate(request)); err != nil {
		return err
	}
	ctx, release := c.bind(ctx)
	defer release()
	if ctx.Err() != nil {
		return interruption(ctx)
	}
	repeatable, harmless := rulesFor(request)
	var (
		delay     delay
		deadline  time.Time
		uncertain bool
	)
	for {
		err := attempt(ctx)
		if deadline.IsZero() {
			deadline = time.Now().Add(c.patience)
		}
		again := time.Now().Before(deadline)
		switch wrapped := err.(type) {
		case lastAttempt:
			err, again = wrapped.error, false
		case keepWaiting:
			err, again, deadline = wrapped.error, true, time.Time{}
		}
		failed, isFault := err.(*fault)
		if !isFault && !passing(err) {
			return err
		}
		uncertain = uncertain || isFault && failed.sent && !harmless
		if !again || !passing(err) || uncertain && !repeatable || !delay.wait(ctx) {
			return c.giveUp(ctx, err, uncertain)
		}
	}
}

// giveUp explains why a call ends after an attempt that the daemon did not answer.
func (c *Client) giveUp(ctx context.Context, err error, uncertain bool) error {
	outcome := ErrUnavailable
	if uncertain {
		outcome = ErrOutcomeUnknown
		// The last attempt's refusal would claim that the call as a whole did nothing.
		err = errors.New(err.Error())
	}
	if c.life.Err() != nil {
		// Closing reaches ctx a moment after it breaks the connection.
		<-ctx.Done()
	}
	if ended(ctx) {
		if !uncertain {
			return interruption(ctx)
		}
		err = interruption(ctx)
	} else {
		err = errors.Join(err, c.daemon.lastFailure())
	}
	return fmt.Errorf("%w: %w", outcome, err)
}

// passing reports whether an attempt failed only because the daemon is away or stopping. It does not
// unwrap, since an error from the user's reader or writer may hold anything.
func passing(err error) bool {
	switch err := err.(type) {
	case *fault:
		return err.passing
	case *RefusedError:
		return err.Reason == sheafpb.Reason_REASON_STOPPING
	}
	return false
}

// bind returns a context that also ends when the client is closed.
func (c *Client) bind(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	if c.life.Err() != nil {
		cancel(ErrClosed)
	}
	unbind := context.AfterFunc(c.life, func() { cancel(ErrClosed) })
	return ctx, func() {
		unbind()
		cancel(nil)
	}
}

// ended reports whether ctx is done. The daemon is told the deadline, and may act on it just before
// the context's timer does.
func ended(ctx context.Context) bool {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return ctx.Err() != nil
}

// interruption is the error for a context that has ended.
func interruption(ctx context.Context) error {
	if context.Cause(ctx) == ErrClosed {
		return ErrClosed
	}
	return ctx.Err()
}

// delay is a pause that doubles each time. It starts small again after a steady spell without one.
type delay struct {
	last time.Duration
	at   time.Time
}

// wait returns false if ctx ends first.
func (d *delay) wait(ctx context.Context) bool {
	if time.Since(d.at) > steadyAfter {
		d.last = 0
	}
	d.last, d.at = min(max(2*d.last, firstDelay), longestDelay), time.Now()
	select {
	case <-time.After(d.last):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
