package sheaf_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"sheaf.invalid/sheaf"
	"sheaf.invalid/sheaf/sheafpb"
)

func TestSendIsRepeatedWithItsKey(t *testing.T) {
	ctx, client, daemon := newFake(t, lost, stopping)
	for range 2 {
		must(client.Send(ctx, "group", sheaf.Draft{Text: "hello"}))
	}
	keys := daemon.seen()
	equal(t, len(keys), 4)
	equal(t, keys[0] == keys[1] && keys[1] == keys[2] && keys[2] != keys[3], true)
}

func TestCreateGroupIsRepeatedWithItsKey(t *testing.T) {
	ctx, client, daemon := newFake(t, lost)
	must(client.CreateGroup(ctx, "Once"))
	must(client.CreateGroupWithKey(ctx, "chosen", "Once"))
	keys := daemon.seen()
	equal(t, keys[0] != "", true)
	equal(t, [3]string(keys), [3]string{keys[0], keys[0], "chosen"})
}

func TestUnsafeCallIsRepeatedOnlyAfterARefusal(t *testing.T) {
	ctx, client, daemon := newFake(t, stopping, lost)
	is(t, errorOf(client.RotateKeys(ctx, "group")), sheaf.ErrOutcomeUnknown)
	equal(t, len(daemon.seen()), 2)
}

func TestGeneratedCallsFollowTheProtoFile(t *testing.T) {
	ctx, client, daemon := newFake(t, lost, nil, lost, nil, lost)
	api, draft := client.API(), &sheafpb.SendMessageRequest{Text: "hello"}
	must(api.SendMessage(ctx, draft))
	keys := daemon.seen()
	equal(t, keys[0] != "" && keys[0] == keys[1] && draft.IdempotencyKey == "", true)
	must(api.AcceptGroup(ctx, &sheafpb.AcceptGroupRequest{}))
	is(t, errorOf(api.RotateKeys(ctx, &sheafpb.RotateKeysRequest{})), sheaf.ErrOutcomeUnknown)
	equal(t, len(daemon.seen()), 5)
}

func TestGivingUpSaysWhatIsKnown(t *testing.T) {
	ctx, client, daemon := newFake(t, lost, stopping)
	client.SetPatience(0)
	is(t, errorOf(client.Send(ctx, "group", sheaf.Draft{})), sheaf.ErrOutcomeUnknown)
	is(t, errorOf(client.Send(ctx, "group", sheaf.Draft{})), sheaf.ErrUnavailable)

	daemon.server.Stop()
	is(t, errorOf(client.Status(ctx)), sheaf.ErrUnavailable)
	eventually(t, func() bool { return errors.Is(errorOf(client.CreateGroup(ctx, "Never sent")), sheaf.ErrUnavailable) })

	client.SetPatience(time.Hour)
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	equal(t, errorOf(client.CreateGroup(brief, "Never sent")), context.DeadlineExceeded)
}

func TestCancelledCallMayHaveTakenEffect(t *testing.T) {
	ctx, cancel := context.WithCancel(bounded(t))
	_, client, _ := newFake(t, func(call context.Context) error {
		cancel()
		<-call.Done()
		return call.Err()
	})
	_, err := client.Send(ctx, "group", sheaf.Draft{})
	is(t, err, context.Canceled)
	is(t, err, sheaf.ErrOutcomeUnknown)
}

func TestTemporaryDaemonIsNotAttachedTo(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	home := (&fake{temporary: true}).serve(t)
	is(t, errorOf(sheaf.Open(bounded(t), home, sheaf.Options{})), sheaf.ErrNotInstalled)
}

func TestPrintingIsSafe(t *testing.T) {
	refused := &sheaf.RefusedError{Reason: sheafpb.Reason_REASON_INVALID, Message: "\"é\x1b[2J\n\u202e\""}
	equal(t, refused.Error(), `sheaf: "é\x1b[2J\n\u202e"`)

	var log strings.Builder
	secret := sheaf.Secret("hunter2")
	fmt.Fprintf(&log, "%s %q %#v", secret, secret, sheaf.Options{Passphrase: secret})
	slog.New(slog.NewJSONHandler(&log, nil)).Info("opening", "passphrase", secret)
	equal(t, strings.Count(log.String(), "[secret]"), 4)
}
