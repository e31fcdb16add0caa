package sheaf_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"sheaf.invalid/sheaf"
	"sheaf.invalid/sheaf/sheafpb"
)

func randomBytes(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

func TestAttachments(t *testing.T) {
	w := newWorld(t)
	ctx := w.ctx
	alice, bob, group := w.pair()
	events := follow(t, bob.Client, sheaf.EventOptions{})
	// More than one gRPC message holds.
	const size = 5<<20 + 1
	data, path := randomBytes(size), filepath.Join(t.TempDir(), "topo.png")
	check(os.WriteFile(path, data, 0o600))

	var moved [2]uint64
	crashed := false
	upload := sheaf.Upload{Draft: sheaf.Draft{Text: "the route"}, Progress: func(done, total uint64) {
		if moved = [2]uint64{done, total}; done > size/2 && !crashed {
			crashed = true
			alice.crash(t)
		}
	}}
	sent := must(alice.SendFile(ctx, group, path, upload))
	equal(t, moved, [2]uint64{size, size})
	got := events.message()
	equal(t, [3]string{got.Text, got.Attachment.Name, got.Attachment.MediaType}, [3]string{"the route", "topo.png", "image/png"})

	folder := t.TempDir()
	for _, name := range []string{"topo.png", "topo (2).png"} {
		moved = [2]uint64{}
		saved := must(bob.SaveAttachment(ctx, group, sent.Id, folder, sheaf.Download{Progress: func(done, total uint64) { moved = [2]uint64{done, total} }}))
		equal(t, saved, filepath.Join(folder, name))
		equal(t, bytes.Equal(must(os.ReadFile(saved)), data), true)
		equal(t, moved, [2]uint64{size, size})
	}

	truncated := io.MultiReader(bytes.NewReader(data[:1<<20]), iotest.ErrReader(io.ErrUnexpectedEOF))
	is(t, errorOf(alice.SendAttachment(ctx, group, truncated, sheaf.Upload{Name: "cut"})), io.ErrUnexpectedEOF)
	is(t, errorOf(alice.SendFile(ctx, group, path+".missing", sheaf.Upload{})), fs.ErrNotExist)
	unknown := strings.Repeat("0", len(group))
	is(t, errorOf(alice.SendFile(ctx, unknown, path, sheaf.Upload{})), sheafpb.Reason_REASON_UNKNOWN_GROUP)

	empty := must(alice.SendAttachment(ctx, group, strings.NewReader(""), sheaf.Upload{Name: "../../empty"}))
	equal(t, events.message().Id, empty.Id)
	saved := must(bob.SaveAttachment(ctx, group, empty.Id, folder, sheaf.Download{}))
	equal(t, saved, filepath.Join(folder, "empty"))
	equal(t, must(os.Stat(saved)).Size(), 0)

	plain := must(bob.Send(ctx, group, sheaf.Draft{Text: "no file"}))
	_, refused := errorOf(bob.SaveAttachment(ctx, group, plain.Id, folder, sheaf.Download{})).(*sheaf.RefusedError)
	equal(t, refused, true)
	equal(t, len(must(os.ReadDir(folder))), 3)
}

func TestNamesChooseNoPath(t *testing.T) {
	ctx, client, _ := newFake(t)
	for name, want := range map[string]string{
		"../escape":                          "escape",
		"/absolute/path":                     "path",
		`..\..\windows.txt`:                  "windows.txt",
		"..":                                 "attachment",
		"folder/":                            "attachment",
		".profile":                           "profile",
		"-rf":                                "rf",
		"a\x00b\n\x1b[2J":                    "a_b__[2J",
		"photo\u202egnp.exe":                 "photo_gnp.exe",
		strings.Repeat("界", 200) + ".pdf":    strings.Repeat("界", 66) + ".pdf",
		"a." + strings.Repeat("x", 300):      "a." + strings.Repeat("x", 198),
		"link":                               "link (2)",
		strings.Repeat("x", 300) + ".tar.gz": strings.Repeat("x", 200) + ".tar.gz",
	} {
		folder, outside := t.TempDir(), filepath.Join(t.TempDir(), "target")
		check(os.Symlink(outside, filepath.Join(folder, "link")))
		equal(t, must(client.SaveAttachment(ctx, "group", name, folder, sheaf.Download{})), filepath.Join(folder, want))
		equal(t, string(must(os.ReadFile(filepath.Join(folder, want)))), fakeFile)
		is(t, errorOf(os.Stat(outside)), fs.ErrNotExist)
	}
}

func TestDownloadResumes(t *testing.T) {
	ctx, client, daemon := newFake(t, lost)
	var file strings.Builder
	check(client.ReadAttachment(ctx, "group", "message", &file, sheaf.Download{}))
	equal(t, file.String(), fakeFile)
	equal(t, len(daemon.seen()), 2)

	reader, writer := io.Pipe()
	reader.Close()
	is(t, client.ReadAttachment(ctx, "group", "message", writer, sheaf.Download{}), io.ErrClosedPipe)
}

func TestUploadStartsAgainOnlyIfItCanSeek(t *testing.T) {
	ctx, client, daemon := newFake(t, lost, nil, lost)
	rest := strings.NewReader("skipped, sent")
	must(rest.Seek(9, io.SeekStart))
	equal(t, must(client.SendAttachment(ctx, "group", rest, sheaf.Upload{})).Id, "sent")
	keys := daemon.seen()
	equal(t, keys[0], keys[1])

	is(t, errorOf(client.SendAttachment(ctx, "group", bytes.NewBufferString("once"), sheaf.Upload{})), sheaf.ErrOutcomeUnknown)
	equal(t, len(daemon.seen()), 3)
}
