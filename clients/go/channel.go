package sheaf

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
)

const socketName = "sheafd.sock"

type dialer = func(context.Context) (net.Conn, error)

// channel returns a connection that is made on first use, and made again when it is lost.
func channel(dial dialer, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///localhost", append([]grpc.DialOption{
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: firstDelay, Multiplier: 2, Jitter: 0.2, MaxDelay: longestDelay},
			MinConnectTimeout: 20 * time.Second,
		}),
	}, options...)...)
}

func homeChannel(home string) (*grpc.ClientConn, error) {
	return channel(socketDialer(filepath.Join(home, socketName)))
}

func socketDialer(socket string) dialer {
	return func(ctx context.Context) (net.Conn, error) { return dialSocket(ctx, socket) }
}

func tcpDialer(address string) dialer {
	return func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) }
}

// parseTCP checks an address and its token.
func parseTCP(address string, token Secret) (host string, credential bearer, err error) {
	if host, _, err = net.SplitHostPort(address); err != nil {
		return "", "", invalid(fmt.Sprintf("the address %q is not HOST:PORT", address))
	}
	text := strings.TrimSpace(string(token))
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", "", invalid("the token is not printable ASCII")
	}
	return host, bearer(text), nil
}

// dialSocket connects to a socket, given by its absolute path.
func dialSocket(ctx context.Context, socket string) (net.Conn, error) {
	path := socket
	if len(path) >= len(syscall.RawSockaddrUnix{}.Path) {
		// The link is not put in TMPDIR, which may be as deep as the home.
		detour, err := os.MkdirTemp("/tmp", "sheaf")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(detour)
		path = filepath.Join(detour, socketName)
		if err := os.Symlink(socket, path); err != nil {
			return nil, err
		}
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	if err := checkPeer(conn.(*net.UnixConn)); err != nil {
		conn.Close()
		return nil, fmt.Errorf("cannot use %s: %w", socket, err)
	}
	return conn, nil
}

// checkPeer is needed because calls carry secrets, and anybody can put a socket in a shared folder.
func checkPeer(conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var peer int
	if failed := raw.Control(func(fd uintptr) { peer, err = peerUser(int(fd)) }); failed != nil {
		return failed
	}
	if self := os.Geteuid(); err == nil && self != 0 && peer != 0 && peer != self {
		return errors.New("another user listens on it")
	}
	return err
}

// unserved reports whether dialling failed only because nothing listens.
func unserved(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.ENOENT, syscall.ENOTDIR, syscall.ECONNREFUSED, syscall.ECONNRESET:
		return true
	}
	return false
}

// bearer puts a token on every call.
type bearer Secret

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
