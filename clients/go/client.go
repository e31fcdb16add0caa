// Package sheaf is a client for Sheaf, post-quantum group messaging. It speaks to sheafd, the
// daemon that holds one device's keys and history, and starts one if need be.
//
// The data types are those of package [sheafpb]. A parameter named group, message, account or
// device is a whole id; [Client.ResolveGroup] finds the group that a person means. Names, titles
// and texts come from other people: escape them before showing them. A leading ~ in any path is
// the user's home folder.
//
// A [sheafpb.Queued] that is not nil says that the request has not reached the relay yet. The
// daemon has stored it and will carry it out, so do not make it again.
package sheaf

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"google.golang.org/grpc"

	"sheaf.invalid/sheaf/sheafpb"
)

// Client is one device of one account. It is safe for concurrent use.
type Client struct {
	conn *grpc.ClientConn
	api  sheafpb.DaemonServiceClient
	// daemon is nil unless this client started it.
	daemon *supervisor
	// home is nil unless the calls are for one of the daemon's further homes.
	home *string
	// passphrase locks the home when it is registered or linked.
	passphrase Secret
	// patience is how long a call is tried again after its first failure.
	patience time.Duration

	// life ends with the cause ErrClosed.
	life  context.Context
	close func() error
}

// growing lets a struct gain fields: other packages can neither compare it nor leave out field names.
type growing [0]func()

// Options are the optional arguments of [Open].
type Options struct {
	_ growing
	// Name and Invite register the home, as [Client.Register] does. Give both or neither.
	Name, Invite string
	// Passphrase unlocks the home, or locks a new one. The default is $SHEAF_PASSPHRASE.
	Passphrase Secret
	// Homes is the folder in which a daemon that Open starts keeps further homes; see [Client.Home].
	Homes string
}

// Open attaches to the daemon that serves the folder home. If none does, it starts sheafd from the
// PATH, starts it again whenever it dies, and has it end with [Client.Close] or with this process.
// The context governs only the opening.
func Open(ctx context.Context, home string, options Options) (*Client, error) {
	if home == "" {
		return nil, invalid("the home's path is empty")
	}
	if (options.Name == "") != (options.Invite == "") {
		return nil, invalid("registering takes both a name and an invite")
	}
	home, err := absolute(home)
	if err != nil {
		return nil, err
	}
	arguments := []string{"--home", home, "--until-stdin-closes"}
	if options.Homes != "" {
		homes, err := absolute(options.Homes)
		if err != nil {
			return nil, err
		}
		arguments = append(arguments, "--homes", homes)
	}
	if options.Passphrase == "" {
		options.Passphrase = Secret(os.Getenv(passphraseVariable))
	}
	conn, err := homeChannel(home)
	if err != nil {
		return nil, err
	}
	daemon, err := attachOrStart(ctx, home, arguments, options.Passphrase)
	if err != nil {
		conn.Close()
		return nil, err
	}
	c := newClient(conn, daemon)
	c.passphrase = options.Passphrase
	if options.Name != "" {
		if _, err := c.Register(ctx, options.Name, options.Invite); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

// ConnectOptions are the optional arguments of [Connect]. There are none yet.
type ConnectOptions struct {
	_ growing
}

// Connect attaches to a daemon that listens on the TCP address HOST:PORT. The connection is not
// encrypted, so keep it to loopback or a tunnel. The context governs only the connecting.
func Connect(ctx context.Context, address string, token Secret, _ ConnectOptions) (*Client, error) {
	_, credential, err := parseTCP(address, token)
	if err != nil {
		return nil, err
	}
	conn, err := channel(tcpDialer(address), grpc.WithPerRPCCredentials(credential))
	if err != nil {
		return nil, err
	}
	c := newClient(conn, nil)
	// A wrong address should fail at once.
	c.patience = 0
	if _, err := c.Status(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.patience = patience
	return c, nil
}

func newClient(conn *grpc.ClientConn, daemon *supervisor) *Client {
	life, end := context.WithCancelCause(context.Background())
	c := &Client{
		conn:     conn,
		daemon:   daemon,
		patience: patience,
		life:     life,
		close: sync.OnceValue(func() error {
			end(ErrClosed)
			err := conn.Close()
			if daemon != nil {
				daemon.end()
				err = errors.Join(err, <-daemon.stopped)
			}
			return err
		}),
	}
	c.api = sheafpb.NewDaemonServiceClient(retrying{conn, c})
	return c
}

// API gives the calls of daemon.proto as they are, for those that have no method of their own. A call
// with one request and one response is repeated, and fails, as the methods do. A stream is a single
// attempt, and has gRPC's own errors.
func (c *Client) API() sheafpb.DaemonServiceClient { return c.api }

// Close ends the calls under way with [ErrClosed]. If this client started the daemon, Close stops it
// and waits for it. Requests that are queued stay in the home. Closing again does nothing.
func (c *Client) Close() error { return c.close() }
