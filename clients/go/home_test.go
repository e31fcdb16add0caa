package sheaf_test

import (
	"strings"
	"testing"

	"sheaf.invalid/sheaf"
	"sheaf.invalid/sheaf/sheafpb"
)

func TestFurtherHomesShareADaemonAndOutliveIt(t *testing.T) {
	w := newWorld(t)
	own := open(t, newHome(t), sheaf.Options{Homes: t.TempDir()})
	alice, bob := own.Home("alice", sheaf.HomeOptions{}), own.Home("bob", sheaf.HomeOptions{Passphrase: "bob's own"})
	must(alice.Register(w.ctx, "alice", w.invite))
	must(bob.Register(w.ctx, "bob", w.invite))
	group := must(alice.OpenDirect(w.ctx, "bob")).Group
	sent := must(alice.SendAttachment(w.ctx, group, strings.NewReader("a route"), sheaf.Upload{Name: "route"}))
	equal(t, follow(t, bob, sheaf.EventOptions{Reader: "bob"}).message().Id, sent.Id)
	equal(t, must(own.Status(w.ctx)).Profile, nil)

	check(alice.Close())
	// That must not become the passphrase of the next daemon.
	check(bob.SetPassphrase(w.ctx, "another"))
	own.crash(t)
	equal(t, must(alice.Status(w.ctx)).Profile.Name, "alice")
	is(t, errorOf(bob.Status(w.ctx)), sheafpb.Reason_REASON_PASSPHRASE)
	must(own.Home("bob", sheaf.HomeOptions{Passphrase: "another"}).Register(w.ctx, "bob", w.invite))
	equal(t, len(must(bob.Groups(w.ctx))), 1)

	for _, name := range []string{"", "../own", "zoë", "a\nb"} {
		is(t, errorOf(own.Home(name, sheaf.HomeOptions{}).Status(w.ctx)), sheafpb.Reason_REASON_INVALID)
	}
	check(own.Close())
	is(t, errorOf(alice.Status(w.ctx)), sheaf.ErrClosed)
}
