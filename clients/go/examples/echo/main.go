// Echo is a bot that answers each message with the same text.
package main

import (
	"context"
	"errors"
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
	fmt.Println(os.Args[2], "is listening")
	// The home remembers how far this reader has come.
	for event, err := range bot.Events(ctx, sheaf.EventOptions{Reader: "echo"}) {
		if m := must(event, err).GetMessage(); m.GetText() != "" && !m.Own && m.ReplyTo == nil {
			// After a crash the last event comes again, and the key keeps it to one answer.
			_, err := bot.Send(ctx, m.Group, sheaf.Draft{Text: m.Text, ReplyTo: m.Id, IdempotencyKey: m.Id})
			if _, refused := errors.AsType[*sheaf.RefusedError](err); refused {
				log.Print("cannot answer: ", err)
			} else if err != nil {
				log.Fatal(err)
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
