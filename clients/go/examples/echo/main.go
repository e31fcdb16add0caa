// Echo is a bot that answers each message with the same text.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"sheaf.invalid/sheaf"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: echo HOME NAME INVITE")
	}
	ctx := context.Background()
	bot := must(sheaf.Open(ctx, os.Args[1], sheaf.Options{Name: os.Args[2], Invite: os.Args[3]}))
	now := must(bot.Status(ctx)).Cursor
	fmt.Println(os.Args[2], "is listening")
	for event, err := range bot.Events(ctx, sheaf.EventOptions{After: now}) {
		if m := must(event, err).GetMessage(); m.GetText() != "" && !m.Own && m.ReplyTo == nil {
			if _, err := bot.Send(ctx, m.Group, sheaf.Draft{Text: m.Text, ReplyTo: m.Id}); err != nil {
				log.Print(err)
			}
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
