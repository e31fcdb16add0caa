package sheaf_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"os"
	"testing"
	"time"

	"sheaf.invalid/sheaf"
	"sheaf.invalid/sheaf/adminpb"
	"sheaf.invalid/sheaf/sheafpb"
)

func TestAJoinerByLinkGetsProfilesAndStateAndCanReport(t *testing.T) {
	w, gif := newWorld(t), must(base64.StdEncoding.DecodeString("R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAkQBADs="))
	alice, bob, ctx := w.user("alice"), w.user("bob"), w.ctx
	avatar := must(alice.UpdateProfile(ctx, sheaf.ProfileUpdate{DisplayName: new("Alice Adams"), Avatar: &gif})).GetAvatar()
	check(alice.NameDevice(ctx, "", "desk"))
	equal(t, must(alice.Devices(ctx))[0].Name, "desk")
	check(alice.SetAccountState(ctx, map[string][]byte{"theme": []byte("dark")}))
	equal(t, string(must(alice.AccountState(ctx))["theme"]), "dark")
	group := must(alice.CreateGroup(ctx, "Climbing")).Group
	must(alice.UpdateGroup(ctx, group, sheaf.GroupUpdate{Image: &gif, State: map[string][]byte{"grade": []byte("6a")}, SharesHistory: new(true)}))
	link := must(alice.CreateInviteLink(ctx, group, sheaf.InviteLinkOptions{Uses: 2, ExpiresAfter: time.Hour, NeedsApproval: true})).Link
	equal(t, must(alice.InviteLinks(ctx, group))[0].GetUsesLeft(), 2)

	equal(t, must(bob.JoinGroup(ctx, link.GetUrl())).Group, group)
	eventually(t, func() bool { return len(must(alice.JoinRequests(ctx, group))) == 1 })
	must(alice.AnswerJoinRequest(ctx, group, "bob", true))
	await(follow(t, bob.Client, sheaf.EventOptions{}), (*sheafpb.Event).GetJoined)
	var seen *sheafpb.GetGroupResponse
	eventually(t, func() bool {
		seen = must(bob.Group(ctx, group))
		return seen.Group.Image != nil && seen.Members[0].GetAvatar() == avatar
	})
	equal(t, seen.Members[0].DisplayName, "Alice Adams")
	equal(t, string(seen.Group.State["grade"]), "6a")
	equal(t, seen.Group.SharesHistory, true)
	equal(t, string(must(bob.Image(ctx, avatar)).Data), string(gif))
	must(alice.RevokeInviteLink(ctx, group, link.Id))
	equal(t, len(must(alice.InviteLinks(ctx, group))), 0)

	rude := must(alice.Send(ctx, group, sheaf.Draft{Text: "Rude words"})).Id
	check(bob.Sync(ctx))
	check(bob.Report(ctx, group, rude, "unkind"))
	admin := must(sheaf.OpenAdmin(w.folder))
	defer admin.Close()
	report := must(admin.ListReports(ctx, &adminpb.ListReportsRequest{})).Reports[0]
	equal(t, report.Sender+": "+report.Text+": "+report.Reason, "alice: Rude words: unkind")
}

func TestTheHistoryIsSearchedSavedRestoredAndErased(t *testing.T) {
	w, folder := newWorld(t), t.TempDir()
	alice, ctx := w.user("alice"), w.ctx
	found := func(group string) int {
		return len(must(alice.Search(ctx, "GIPFEL", sheaf.SearchOptions{Group: group})).Messages)
	}
	group, other := must(alice.CreateGroup(ctx, "Notes")).Group, must(alice.CreateGroup(ctx, "Other")).Group
	upload := sheaf.Upload{Name: "map", Draft: sheaf.Draft{Text: "Vom Gipfel"}}
	note := must(alice.SendAttachment(ctx, group, bytes.NewReader(make([]byte, 600_000)), upload)).Id
	must(alice.Forward(ctx, group, note, other, sheaf.ForwardOptions{}))
	equal(t, [2]int{found(""), found(other)}, [2]int{2, 1})
	exported := must(os.ReadFile(must(alice.SaveExport(ctx, folder, sheaf.ExportOptions{Group: group}))))
	equal(t, json.Valid(exported), true)
	contains(t, string(exported), "Vom Gipfel")
	archive := must(alice.SaveBackup(ctx, folder, "long enough", sheaf.BackupOptions{}))
	var small bytes.Buffer
	check(alice.BackUp(ctx, &small, "long enough", sheaf.BackupOptions{WithoutFiles: true}))
	equal(t, must(os.Stat(archive)).Size() > 600_000 && small.Len() < 600_000, true)

	fresh := open(t, newHome(t), sheaf.Options{})
	must(fresh.Recover(ctx, "alice", w.invite, must(alice.RecoveryPhrase(ctx))))
	_, refused := errors.AsType[*sheaf.RefusedError](errorOf(fresh.Restore(ctx, &small, "wrong", sheaf.RestoreOptions{})))
	equal(t, refused, true)
	equal(t, must(fresh.RestoreFile(ctx, archive, "long enough", sheaf.RestoreOptions{})).Messages, 2)
	equal(t, must(fresh.Message(ctx, group, note)).Text, "Vom Gipfel")

	check(alice.DeleteForMe(ctx, group, note))
	equal(t, found(""), 1)
	check(alice.ClearHistory(ctx, other))
	equal(t, found(""), 0)
	check(alice.SetRetention(ctx, time.Hour))
	equal(t, must(alice.Status(ctx)).Retention, 3_600)
	is(t, alice.ForgetGroup(ctx, group), sheafpb.Reason_REASON_INVALID)
}
