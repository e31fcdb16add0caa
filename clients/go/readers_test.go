package sheaf_test

import (
	"testing"

	"sheaf.invalid/sheaf"
)

func TestEventIsHandledOnceTheLoopGoesOn(t *testing.T) {
	w := newWorld(t)
	alice := w.user("alice")
	group := must(alice.CreateGroup(w.ctx, "Notes")).Group
	for _, text := range []string{"one", "two", "three"} {
		must(alice.Send(w.ctx, group, sheaf.Draft{Text: text}))
	}
	bot, stored := sheaf.EventOptions{Reader: "bot"}, sheaf.EventOptions{Reader: "bot", StoredOnly: true}
	unhandled := func() string { return follow(t, alice.Client, stored).message().Text }

	func() {
		defer func() { equal(t, recover(), "the body failed") }()
		for event, err := range alice.Events(w.ctx, bot) {
			if must(event, err).GetMessage() != nil {
				panic("the body failed")
			}
		}
	}()
	equal(t, unhandled(), "one")

	var last uint64
	for event, err := range alice.Events(w.ctx, bot) {
		if text := must(event, err).GetMessage().GetText(); text == "one" {
			// The cursor moves although the daemon that gave the event is gone.
			alice.crash(t)
		} else if text == "two" {
			last = event.Cursor
			break
		}
	}
	equal(t, unhandled(), "two")
	check(alice.AdvanceReader(w.ctx, "bot", last))
	for event, err := range alice.Events(w.ctx, stored) {
		equal(t, must(event, err).GetMessage().GetText(), "three")
	}
	equal(t, must(alice.Readers(w.ctx))[0].Cursor, must(alice.Status(w.ctx)).Cursor)

	check(alice.ForgetReader(w.ctx, "bot"))
	equal(t, unhandled(), "one")
}
