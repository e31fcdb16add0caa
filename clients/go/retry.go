package sheaf

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sheaf.invalid/sheaf/sheafpb"
)

const (
	patience     = 30 * time.Second
	firstDelay   = 25 * time.Millisecond
	longestDelay = time.Second
)

// effect says what happens if the daemon gets a call twice.
type effect int

const (
	// reads changes nothing.
	reads effect = iota
	// idempotent changes nothing the second time.
	idempotent
	// once may change something again, so it is repeated only if it surely did nothing.
	once
)

// lastAttempt wraps the error of an attempt that has used up something that another would need.
type lastAttempt struct{ error }

// retry runs attempt until it gives a result or a lasting error, or the client's patience ends.
// The error is ready for the user.
func (c *Client) retry(ctx context.Context, effect effect, attempt func(context.Context) error) error {
	ctx, release := c.bind(ctx)
	defer release()
	if ctx.Err() != nil {
		return interruption(ctx)
	}
	var (
		delay     delay
		deadline  time.Time
		uncertain bool
	)
	for {
		err := attempt(ctx)
		last, spent := err.(lastAttempt)
		if spent {
			err = last.error
		}
		failed, isFault := err.(*fault)
		if !isFault && !passing(err) {
			return err
		}
		uncertain = uncertain || isFault && failed.sent && effect != reads
		if deadline.IsZero() {
			deadline = time.Now().Add(c.patience)
		}
		again := passing(err) && !spent && !(uncertain && effect == once) && time.Now().Before(deadline)
		if !again || !delay.wait(ctx) {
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
	} else if c.daemon != nil {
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

// delay is a pause that doubles each time.
type delay struct{ last time.Duration }

// wait returns false if ctx ends first.
func (d *delay) wait(ctx context.Context) bool {
	d.last = min(max(2*d.last, firstDelay), longestDelay)
	select {
	case <-time.After(d.last):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

func (d *delay) reset() { d.last = 0 }
