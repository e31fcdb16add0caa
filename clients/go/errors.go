package sheaf

import (
	"errors"
	"strconv"
	"strings"
	"unicode"

	"sheaf.invalid/sheaf/sheafpb"
)

var (
	// ErrOutcomeUnknown means that a call failed after it was sent, and may have taken effect.
	ErrOutcomeUnknown = errors.New("sheaf: the call may or may not have taken effect")
	// ErrUnavailable means that the daemon gave no answer, and that the call changed nothing.
	ErrUnavailable = errors.New("sheaf: the daemon is unavailable")
	// ErrNotInstalled means that no daemon serves the home, and that there is none to start.
	ErrNotInstalled = errors.New("sheaf: sheafd is not on the PATH; " +
		"install it with `cargo install --locked --path daemon` in a checkout of Sheaf")
	// ErrClosed means that [Client.Close] has been called.
	ErrClosed = errors.New("sheaf: the client is closed")
)

// RefusedError says why a call did nothing. It matches its reason:
//
//	errors.Is(err, sheafpb.Reason_REASON_NOT_ADMIN)
type RefusedError struct {
	_      growing
	Reason sheafpb.Reason
	// Message is the reason in words, and may quote other people. Error gives it escaped.
	Message string
	// Candidates are the first groups that fit an ambiguous query.
	Candidates []*sheafpb.Group
	// Group and MessageID name what a reused idempotency key was first used for. MessageID is empty
	// if the key founded the group.
	Group, MessageID string
}

func (e *RefusedError) Error() string { return "sheaf: " + escape(e.Message) }

func (e *RefusedError) Unwrap() error { return e.Reason }

// StartError says why sheafd did not start.
type StartError struct {
	_ growing
	// Stderr is the last 8 KiB that it wrote there.
	Stderr string
	// Err is how it ended, usually an [os/exec.ExitError].
	Err error
}

func (e *StartError) Error() string {
	text := "sheaf: sheafd did not start: " + e.Err.Error()
	for line := range strings.Lines(e.Stderr) {
		text += "\n" + escape(strings.TrimSuffix(line, "\n"))
	}
	return text
}

func (e *StartError) Unwrap() error { return e.Err }

func invalid(message string) error {
	return &RefusedError{Reason: sheafpb.Reason_REASON_INVALID, Message: message}
}

func escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if steersDisplay(r) {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// steersDisplay reports whether r could make a terminal or a file manager show something else.
func steersDisplay(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}
