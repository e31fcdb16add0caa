// Calls makes the calls of `sheaf-load calls`, whose driver.rs says what it reads and prints.
package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"sheaf.invalid/sheaf"
)

const (
	page      = 50
	fileBytes = 1 << 20
	label     = "bench"
)

func main() {
	ctx, start := context.Background(), time.Now()
	client := must(sheaf.Open(ctx, os.Args[1], sheaf.Options{}))
	fmt.Println(time.Since(start).Microseconds())
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		words := strings.Split(lines.Text(), "\t")
		start = time.Now()
		result := call(ctx, client, words[0], words[1:])
		fmt.Printf("%d\t%v\n", time.Since(start).Microseconds(), result)
	}
	check(client.Close())
}

func call(ctx context.Context, c *sheaf.Client, name string, w []string) any {
	switch name {
	case "get-status":
		return must(c.Status(ctx)).Cursor
	case "sync":
		check(c.Sync(ctx))
	case "list-groups":
		must(c.Groups(ctx))
	case "resolve-group":
		return must(c.ResolveGroup(ctx, w[0])).Id
	case "get-group":
		must(c.Group(ctx, w[0]))
	case "list-messages":
		count := 0
		for _, err := range c.History(ctx, w[0], sheaf.HistoryOptions{}) {
			check(err)
			if count++; count == page {
				break
			}
		}
		return count
	case "send-message":
		return must(c.Send(ctx, w[0], sheaf.Draft{Text: w[1]})).Id
	case "edit-message":
		must(c.Edit(ctx, w[0], w[1], w[2]))
	case "get-message":
		return must(c.Message(ctx, w[0], w[1])).Text
	case "react":
		must(c.React(ctx, w[0], w[1], w[2]))
	case "mark-read":
		check(c.MarkRead(ctx, w[0], sheaf.MarkReadOptions{}))
	case "set-typing":
		check(c.SetTyping(ctx, w[0], true))
	case "delete-message":
		must(c.Delete(ctx, w[0], w[1]))
	case "send-attachment":
		return must(c.SendAttachment(ctx, w[0], bytes.NewReader(make([]byte, fileBytes)), sheaf.Upload{Name: label})).Id
	case "read-attachment":
		var file bytes.Buffer
		check(c.ReadAttachment(ctx, w[0], w[1], &file, sheaf.Download{}))
		return file.Len()
	case "update-group":
		must(c.UpdateGroup(ctx, w[0], sheaf.GroupUpdate{Description: &w[1]}))
	case "add-members":
		must(c.AddMembers(ctx, w[0], w[1]))
	case "set-admin":
		must(c.SetAdmin(ctx, w[0], true, w[1]))
	case "remove-members":
		must(c.RemoveMembers(ctx, w[0], w[1]))
	case "set-policy":
		must(c.SetAnyoneMayAdd(ctx, w[0], w[1] == "true"))
	case "rotate-keys":
		must(c.RotateKeys(ctx, w[0]))
	case "export-secret":
		must(c.ExportSecret(ctx, w[0], label))
	case "create-group":
		return must(c.CreateGroup(ctx, w[0], w[1])).Group
	case "leave-group":
		must(c.LeaveGroup(ctx, w[0]))
	case "open-direct":
		must(c.OpenDirect(ctx, w[0]))
	case "accept-group":
		check(c.AcceptGroup(ctx, w[0]))
	case "decline-group":
		check(c.DeclineGroup(ctx, w[0]))
	case "read-events":
		for _, err := range c.Events(ctx, sheaf.EventOptions{Reader: label, After: cursor(w[0]), StoredOnly: true}) {
			check(err)
		}
	case "advance-reader":
		check(c.AdvanceReader(ctx, label, cursor(w[0])))
	case "list-readers":
		must(c.Readers(ctx))
	case "forget-reader":
		check(c.ForgetReader(ctx, label))
	case "list-contacts":
		return must(c.Contacts(ctx, w[0]))[0].Account
	case "distrust-contact":
		check(c.DistrustContact(ctx, w[0], w[1]))
	case "trust-contact":
		check(c.TrustContact(ctx, w[0], w[1]))
	case "set-blocked":
		check(c.SetBlocked(ctx, w[0], w[1] == "true"))
	case "list-blocked":
		must(c.Blocked(ctx))
	case "list-devices":
		must(c.Devices(ctx))
	case "set-push-token":
		check(c.SetPushToken(ctx, ""))
	case "get-recovery-phrase":
		must(c.RecoveryPhrase(ctx))
	default:
		log.Fatal("there is no call ", name)
	}
	return ""
}

func cursor(text string) uint64 { return must(strconv.ParseUint(text, 10, 64)) }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
