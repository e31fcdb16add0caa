package sheaf_test

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"sheaf.invalid/sheaf"
	"sheaf.invalid/sheaf/sheafpb"
)

// binaries is the folder with the real sheafd and sheaf-relay.
var binaries = must(filepath.Abs(cmp.Or(os.Getenv("SHEAF_BIN"), "../../target/debug")))

// The sheafd on the PATH notes its process id beside the home, and becomes the real one.
func TestMain(m *testing.M) {
	folder := must(os.MkdirTemp("", "sheaf"))
	defer os.RemoveAll(folder)
	script := "#!/bin/sh\necho $$ >\"$2.pid\"\nexec \"$SHEAF_BIN/sheafd\" \"$@\"\n"
	check(os.WriteFile(filepath.Join(folder, "sheafd"), []byte(script), 0o700))
	os.Setenv("PATH", folder+":"+os.Getenv("PATH"))
	os.Setenv("SHEAF_BIN", binaries)
	os.Unsetenv("SHEAF_PASSPHRASE")
	os.Setenv("SHEAF_KEYRING", "off")
	m.Run()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func is(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got the error %v, want %v", err, target)
	}
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q is not in %q", part, text)
	}
}

// bounded returns a context that ends a test that hangs.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for ctx := bounded(t); !holds(); time.Sleep(20 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatal("the condition never held")
		}
	}
}

// need returns the path of a built program, or skips the test.
func need(t *testing.T, path string) string {
	if _, err := os.Stat(path); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatal(err)
		}
		fmt.Printf("SKIPPED %s: %v\n", t.Name(), err)
		t.SkipNow()
	}
	return path
}

func binary(t *testing.T, name string) string { return need(t, filepath.Join(binaries, name)) }

// service is a process that is killed at the end of the test, even if that is a panic.
type service struct {
	program string
	stdout  *bufio.Scanner
	kill    func()
}

func start(t *testing.T, program string, args ...string) *service {
	const untilStdinCloses = `"$@" & exec >&-; read line; kill -9 $!; wait`
	shell := exec.Command("sh", append([]string{"-c", untilStdinCloses, "sh", program}, args...)...)
	stdin, stdout := must(shell.StdinPipe()), must(shell.StdoutPipe())
	check(shell.Start())
	kill := sync.OnceFunc(func() {
		stdin.Close()
		shell.Wait()
	})
	t.Cleanup(kill)
	return &service{program, bufio.NewScanner(stdout), kill}
}

// line returns the rest of the next line that starts with prefix.
func (s *service) line(prefix string) string {
	for s.stdout.Scan() {
		if rest, found := strings.CutPrefix(s.stdout.Text(), prefix); found {
			return rest
		}
	}
	panic(fmt.Sprintf("%s never printed %q", s.program, prefix))
}

// world is a relay.
type world struct {
	t      *testing.T
	ctx    context.Context
	relay  *service
	invite string
	// folder is the relay's.
	folder string
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return newSerialWorld(t)
}

// newSerialWorld is for a test that changes the environment.
func newSerialWorld(t *testing.T) *world {
	binary(t, "sheafd")
	program, data := binary(t, "sheaf-relay"), filepath.Join(t.TempDir(), "relay")
	relay := start(t, program, "serve", "--listen", "127.0.0.1:0", "--data", data)
	relay.line("listening on ")
	invite := must(exec.Command(program, "invite", "--uses", "10", "--data", data).Output())
	return &world{t, bounded(t), relay, string(invite), data}
}

// device is a client with the daemon that it started.
type device struct {
	*sheaf.Client
	home string
}

func newHome(t *testing.T) string { return filepath.Join(t.TempDir(), "home") }

func open(t *testing.T, home string, options sheaf.Options) device {
	client := must(sheaf.Open(bounded(t), home, options))
	t.Cleanup(func() { client.Close() })
	return device{client, home}
}

func (w *world) user(name string) device {
	return open(w.t, newHome(w.t), sheaf.Options{Name: name, Invite: w.invite})
}

// pair returns two users in a group that the first has founded.
func (w *world) pair() (alice, bob device, group string) {
	alice, bob = w.user("alice"), w.user("bob")
	group = must(alice.CreateGroup(w.ctx, "Climbing", "bob")).Group
	check(bob.Sync(w.ctx))
	return alice, bob, group
}

// daemonOf returns the id of the last daemon that a client started for the home.
func daemonOf(home string) int {
	return must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile(home + ".pid"))))))
}

// crash kills the daemon, and waits until it is gone.
func (d device) crash(t *testing.T) {
	id := daemonOf(d.home)
	check(syscall.Kill(id, syscall.SIGKILL))
	eventually(t, func() bool { return syscall.Kill(id, 0) != nil })
}

// feed is a sequence of events that a test pulls from.
type feed func() (*sheafpb.Event, error, bool)

func follow(t *testing.T, client *sheaf.Client, options sheaf.EventOptions) feed {
	next, stop := iter.Pull2(client.Events(bounded(t), options))
	t.Cleanup(stop)
	return next
}

// await skips to the next event of a kind.
func await[Kind any](events feed, kind func(*sheafpb.Event) *Kind) *Kind {
	for {
		event, err, open := events()
		if !open {
			panic("the events ended")
		}
		if found := kind(must(event, err)); found != nil {
			return found
		}
	}
}

func (events feed) message() *sheafpb.Message { return await(events, (*sheafpb.Event).GetMessage) }

// texts joins the texts of a history with spaces.
func texts(history iter.Seq2[*sheafpb.Message, error]) string {
	var all []string
	for message, err := range history {
		all = append(all, must(message, err).Text)
	}
	return strings.Join(all, " ")
}
