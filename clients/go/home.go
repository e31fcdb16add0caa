package sheaf

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/grpc/metadata"

	"sheaf.invalid/sheaf/sheafpb"
)

// HomeOptions are the optional arguments of [Client.Home].
type HomeOptions struct {
	_ growing
	// Passphrase locks a new home, and lets [Client.Register] unlock one that the daemon could not. The
	// default is that of the client that Home is called on.
	Passphrase Secret
}

// Home gives a client for one of the daemon's further homes, which [Client.Register] or
// [Client.JoinLink] makes. It shares c's connection and lasts as long as c; closing it does nothing.
func (c *Client) Home(name string, options HomeOptions) *Client {
	other := *c
	other.home, other.passphrase = &name, cmp.Or(options.Passphrase, c.passphrase)
	other.close = func() error { return nil }
	other.api = sheafpb.NewDaemonServiceClient(retrying{c.conn, &other})
	return &other
}

// checkHome refuses a name that gRPC would reject in a way that looks like a broken connection.
func (c *Client) checkHome() error {
	if c.home != nil && strings.ContainsFunc(*c.home, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return invalid("a home's name has only ASCII letters, digits and punctuation")
	}
	return nil
}

// addressed adds the metadata that chooses this client's home.
func (c *Client) addressed(ctx context.Context) context.Context {
	if c.home == nil {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "sheaf-home", *c.home)
}
