package sheaf_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"sheaf.invalid/sheaf"
	"sheaf.invalid/sheaf/sheafpb"
)

func TestMessages(t *testing.T) {
	w := newWorld(t)
	ctx := w.ctx
	alice, bob, group := w.pair()
	atAlice, atBob := follow(t, alice.Client, sheaf.EventOptions{}), follow(t, bob.Client, sheaf.EventOptions{Group: group})

	const text = "Grüße 🧗\r\n你好"
	sent := must(alice.Send(ctx, group, sheaf.Draft{Text: text}))
	equal(t, sent.Queued, nil)
	got := atBob.message()
	equal(t, [3]string{got.Id, got.Sender, got.Text}, [3]string{sent.Id, "alice", text})
	equal(t, must(bob.Group(ctx, group)).Group.Unread, 1)

	poll := &sheafpb.Custom{ContentType: "example.org/poll", Data: []byte{0, 255}}
	equal(t, atAlice.message().Own, true)
	check(bob.AcceptGroup(ctx, group))
	check(bob.MarkRead(ctx, group, sheaf.MarkReadOptions{}))
	equal(t, await(atAlice, (*sheafpb.Event).GetRead).By, "bob")
	equal(t, must(alice.Message(ctx, group, sent.Id)).State, sheafpb.MessageState_MESSAGE_STATE_READ)
	must(bob.Send(ctx, group, sheaf.Draft{ReplyTo: sent.Id, Custom: poll}))
	reply := atAlice.message()
	equal(t, reply.GetReplyTo(), sent.Id)
	equal(t, string(reply.Custom.Data), "\x00\xff")

	check(bob.SetTyping(ctx, group, true))
	equal(t, await(atAlice, (*sheafpb.Event).GetTyping).Name, "bob")

	must(bob.React(ctx, group, sent.Id, "👍"))
	equal(t, await(atAlice, (*sheafpb.Event).GetReacted).Emoji, "👍")
	must(bob.Unreact(ctx, group, sent.Id, "👍"))
	equal(t, await(atAlice, (*sheafpb.Event).GetReacted).Removed, true)

	is(t, errorOf(bob.Edit(ctx, group, sent.Id, "mine")), sheafpb.Reason_REASON_NOT_AUTHOR)
	must(alice.Edit(ctx, group, sent.Id, "better"))
	equal(t, await(atBob, (*sheafpb.Event).GetEdited).Message.Text, "better")
	must(alice.Delete(ctx, group, sent.Id))
	equal(t, await(atBob, (*sheafpb.Event).GetDeleted).Message, sent.Id)

	must(alice.UpdateGroup(ctx, group, sheaf.GroupUpdate{DisappearAfter: new(time.Millisecond)}))
	brief := must(alice.Send(ctx, group, sheaf.Draft{Text: "brief"}))
	equal(t, await(atBob, (*sheafpb.Event).GetDisappeared).Message, brief.Id)
}

func TestHistoryAndStoredEvents(t *testing.T) {
	w := newWorld(t)
	ctx, alice := w.ctx, w.user("alice")
	group := must(alice.CreateGroup(ctx, "Notes")).Group
	var ids []string
	for _, text := range strings.Fields("a b c d e e") {
		ids = append(ids, must(alice.Send(ctx, group, sheaf.Draft{Text: text, IdempotencyKey: text})).Id)
	}
	equal(t, ids[4], ids[5])
	history := alice.History(ctx, group, sheaf.HistoryOptions{PageSize: 2})
	equal(t, texts(history), "e d c b a")
	for message := range history {
		equal(t, message.Text, "e")
		break
	}
	third := must(alice.Message(ctx, group, ids[2]))
	equal(t, texts(alice.History(ctx, group, sheaf.HistoryOptions{Before: third.Position})), "b a")

	var stored string
	for event, err := range alice.Events(ctx, sheaf.EventOptions{StoredOnly: true}) {
		stored += must(event, err).GetMessage().GetText()
	}
	equal(t, stored, "abcde")

	w.relay.kill()
	equal(t, must(alice.Send(ctx, group, sheaf.Draft{Text: "f"})).Queued.GetReason(), sheafpb.Reason_REASON_OFFLINE)
	equal(t, must(alice.React(ctx, group, ids[0], "!")).GetReason(), sheafpb.Reason_REASON_OFFLINE)
}

func TestGroups(t *testing.T) {
	w := newWorld(t)
	ctx := w.ctx
	alice, bob, group := w.pair()
	carol := w.user("carol")
	roster := func() (names string) {
		check(alice.Sync(ctx))
		for _, member := range must(alice.Group(ctx, group)).Members {
			names += fmt.Sprintf("%s:%t ", member.Name, member.Admin)
		}
		return names
	}

	invitation := must(bob.Groups(ctx))[0]
	equal(t, invitation.Status, sheafpb.GroupStatus_GROUP_STATUS_REQUEST)
	check(bob.AcceptGroup(ctx, group))
	is(t, errorOf(bob.AddMembers(ctx, group, "carol")), sheafpb.Reason_REASON_NOT_ADMIN)
	must(alice.SetAnyoneMayAdd(ctx, group, true))
	must(alice.NameHeir(ctx, group, "bob"))
	equal(t, must(alice.ResolveGroup(ctx, group)).GetHeir(), "bob")
	look, pinned := must(alice.Send(ctx, group, sheaf.Draft{Text: "look", Mentions: []string{"Bob"}})), true
	equal(t, alice.SetPreferences(ctx, group, sheaf.Preferences{Pinned: &pinned}), nil)
	row := must(alice.Conversations(ctx, sheaf.ConversationsOptions{Limit: 1})).Conversations[0]
	equal(t, row.Group.Pinned, true)
	equal(t, row.LastMessage.Mentions[0], "bob")
	page := must(alice.Timeline(ctx, group, sheaf.TimelineOptions{Around: look.Id, Limit: 1}))
	equal(t, page.Rows[0].GetMessage().Text, "look")
	must(alice.UpdateGroup(ctx, group, sheaf.GroupUpdate{Title: new("Crag"), Description: new("Saturdays")}))
	must(alice.RotateKeys(ctx, group))
	check(bob.Sync(ctx))
	equal(t, must(bob.ResolveGroup(ctx, "crag")).Description, "Saturdays")
	secret := must(alice.ExportSecret(ctx, group, "call")).Secret
	equal(t, [32]byte(must(bob.ExportSecret(ctx, group, "call")).Secret), [32]byte(secret))

	must(bob.AddMembers(ctx, group, "carol"))
	must(alice.SetAdmin(ctx, group, true, "bob"))
	equal(t, roster(), "alice:true bob:true carol:false ")
	must(alice.RemoveMembers(ctx, group, "carol"))
	equal(t, roster(), "alice:true bob:true ")
	must(bob.LeaveGroup(ctx, group))
	equal(t, must(bob.Group(ctx, group)).Group.Status, sheafpb.GroupStatus_GROUP_STATUS_LEFT)

	direct := must(alice.OpenDirect(ctx, " @Carol ")).Group
	equal(t, must(alice.OpenDirect(ctx, "carol")).Group, direct)
	check(carol.Sync(ctx))
	contact := must(alice.Contacts(ctx, "carol"))[0]
	equal(t, contact.SafetyNumber, must(carol.Contacts(ctx, "alice"))[0].SafetyNumber)
	check(alice.TrustContact(ctx, "carol", contact.Account))
	equal(t, len(must(carol.Groups(ctx))), 2)
	check(carol.DeclineGroup(ctx, direct))
	equal(t, len(must(carol.Groups(ctx))), 1)
	check(carol.SetBlocked(ctx, "alice", true))
	equal(t, fmt.Sprint(must(carol.Blocked(ctx))), "[alice]")
}

func TestRefusals(t *testing.T) {
	w := newWorld(t)
	ctx, alice := w.ctx, w.user("alice")
	group := must(alice.CreateGroup(ctx, "Twin")).Group
	must(alice.CreateGroup(ctx, "Twin"))

	var refused *sheaf.RefusedError
	equal(t, errors.As(errorOf(alice.ResolveGroup(ctx, "Twin")), &refused), true)
	equal(t, refused.Reason, sheafpb.Reason_REASON_AMBIGUOUS_GROUP)
	equal(t, len(refused.Candidates), 2)
	contains(t, refused.Message, "Twin")

	is(t, errorOf(alice.CreateGroup(ctx, "Ghosts", "nobody")), sheafpb.Reason_REASON_UNKNOWN_ACCOUNT)
	is(t, errorOf(alice.Send(ctx, group, sheaf.Draft{Text: "\xff"})), sheafpb.Reason_REASON_INVALID)
	for _, size := range []int{300 << 10, 5 << 20} {
		is(t, errorOf(alice.Send(ctx, group, sheaf.Draft{Text: strings.Repeat("x", size)})), sheafpb.Reason_REASON_LIMIT)
	}
	is(t, errorOf(alice.UpdateGroup(ctx, group, sheaf.GroupUpdate{DisappearAfter: new(-time.Hour)})), sheafpb.Reason_REASON_INVALID)

	unknown := strings.Repeat("0", len(group))
	is(t, errorOf(alice.Group(ctx, unknown)), sheafpb.Reason_REASON_UNKNOWN_GROUP)
	_, err, _ := follow(t, alice.Client, sheaf.EventOptions{Group: "not an id"})()
	equal(t, errors.As(err, &refused), true)

	_, err = sheaf.Open(ctx, newHome(t), sheaf.Options{Name: "alice", Invite: w.invite})
	is(t, err, sheafpb.Reason_REASON_NAME_TAKEN)
}

func TestLinking(t *testing.T) {
	w := newWorld(t)
	ctx := w.ctx
	alice, laptop := w.user("alice"), open(t, newHome(t), sheaf.Options{})
	is(t, errorOf(laptop.Groups(ctx)), sheafpb.Reason_REASON_NOT_REGISTERED)
	group := must(alice.CreateGroup(ctx, "Notes")).Group
	must(alice.Send(ctx, group, sheaf.Draft{Text: "earlier"}))

	link := func(agree bool) (device string, offered, joined error) {
		codes, result := make(chan string, 1), make(chan error, 1)
		device, offered = alice.OfferLink(ctx, "", func(link string) {
			go func() {
				result <- errorOf(laptop.JoinLink(ctx, link, func(code string) bool {
					codes <- code
					return true
				}))
			}()
		}, func(code string) bool { return code == <-codes && agree })
		return device, offered, <-result
	}
	_, offered, joined := link(false)
	is(t, offered, sheafpb.Reason_REASON_LINK)
	is(t, joined, sheafpb.Reason_REASON_LINK)
	device, offered, joined := link(true)
	check(errors.Join(offered, joined))
	equal(t, must(laptop.Status(ctx)).Profile.Device, device)
	await(follow(t, laptop.Client, sheaf.EventOptions{}), (*sheafpb.Event).GetJoined)
	equal(t, texts(laptop.History(ctx, group, sheaf.HistoryOptions{})), "earlier")
	equal(t, len(must(alice.Devices(ctx))), 2)

	phrase := must(alice.RecoveryPhrase(ctx))
	check(alice.ForgetRecoveryPhrase(ctx))
	equal(t, must(alice.RecoveryPhrase(ctx)), "")
	is(t, alice.RevokeDevice(ctx, device, ""), sheafpb.Reason_REASON_NEEDS_PHRASE)
	check(alice.RevokeDevice(ctx, device, phrase))
	equal(t, len(must(alice.Devices(ctx))), 1)
	phrase = must(alice.ReplaceAccountKey(ctx, phrase))
	recovered := must(open(t, newHome(t), sheaf.Options{}).Recover(ctx, "alice", w.invite, phrase))
	equal(t, recovered.Account, must(alice.Status(ctx)).Profile.Account)

	check(alice.SetPushToken(ctx, "fcm:1"))
	check(alice.DeleteAccount(ctx, "alice", phrase))
	is(t, alice.SetPushToken(ctx, ""), sheafpb.Reason_REASON_DELETED)
}

func TestReusedKeyNamesWhatItWasFirstUsedFor(t *testing.T) {
	w := newWorld(t)
	alice := w.user("alice")
	group := must(alice.CreateGroupWithKey(w.ctx, "key", "Notes")).Group
	equal(t, must(alice.CreateGroupWithKey(w.ctx, "key", "Notes")).Group, group)
	sent := must(alice.Send(w.ctx, group, sheaf.Draft{Text: "yes", IdempotencyKey: "key"}))
	_, err := alice.Send(w.ctx, group, sheaf.Draft{Text: "no", IdempotencyKey: "key"})
	is(t, err, sheafpb.Reason_REASON_KEY_REUSED)
	refused := err.(*sheaf.RefusedError)
	equal(t, [2]string{refused.Group, refused.MessageID}, [2]string{group, sent.Id})
}

func TestTrustCanBeWithdrawn(t *testing.T) {
	w := newWorld(t)
	alice, bob, group := w.pair()
	check(alice.DistrustContact(w.ctx, "bob", must(bob.Status(w.ctx)).Profile.Account))
	is(t, errorOf(alice.Send(w.ctx, group, sheaf.Draft{Text: "hello"})), sheafpb.Reason_REASON_UNTRUSTED)
}
