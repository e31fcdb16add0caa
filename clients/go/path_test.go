package sheaf_test

import (
	"os"
	"path/filepath"
	"testing"

	"sheaf.invalid/sheaf"
)

func TestLeadingTildeIsTheHomeFolder(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("HOME", folder)
	w := newSerialWorld(t)
	alice := open(t, "~/alice", sheaf.Options{Name: "alice", Invite: w.invite})
	must(os.Stat(filepath.Join(folder, "alice", "sheafd.sock")))
	group := must(alice.CreateGroup(w.ctx, "Notes")).Group
	check(os.WriteFile(filepath.Join(folder, "route.txt"), []byte("north"), 0o600))
	sent := must(alice.SendFile(w.ctx, group, "~/route.txt", sheaf.Upload{}))
	saved := must(alice.SaveAttachment(w.ctx, group, sent.Id, "~", sheaf.Download{}))
	equal(t, filepath.Dir(saved), folder)
	equal(t, string(must(os.ReadFile(saved))), "north")

	t.Setenv("HOME", "")
	contains(t, errorOf(sheaf.Open(w.ctx, "~/alice", sheaf.Options{})).Error(), "cannot expand the ~")
}
