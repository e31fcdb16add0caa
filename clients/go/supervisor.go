package sheaf

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"

	"sheaf.invalid/sheaf/sheafpb"
)

// supervisor keeps a daemon running for a home.
type supervisor struct {
	program, home string
	arguments     []string
	// After end has been called, stopped gives how the daemon ended.
	end        func()
	stopped    chan error
	passphrase atomic.Pointer[Secret]
	// failure is why the last restart failed, if it did.
	failure atomic.Pointer[error]
}

// attachOrStart returns nil if somebody else's daemon serves the home.
func attachOrStart(ctx context.Context, home string, arguments []string, passphrase Secret) (*supervisor, error) {
	if found, err := served(ctx, home); found || err != nil {
		return nil, err
	}
	program, err := exec.LookPath("sheafd")
	if errors.Is(err, exec.ErrNotFound) {
		return nil, ErrNotInstalled
	} else if err != nil {
		return nil, &StartError{Err: err}
	}
	life, end := context.WithCancel(context.Background())
	running, err := startProcess(ctx, life, program, arguments, passphrase)
	if err != nil {
		end()
		// Another program may have started one at the same moment.
		if found, _ := served(ctx, home); found {
			return nil, nil
		}
		return nil, err
	}
	s := &supervisor{program: program, home: home, arguments: arguments, end: end, stopped: make(chan error)}
	s.passphrase.Store(&passphrase)
	go func() { s.stopped <- s.watch(life, running) }()
	return s, nil
}

// served reports whether a daemon answers in home that will not end with some `sheaf` command.
func served(ctx context.Context, home string) (bool, error) {
	// gRPC would give the dialler's error only as text.
	socket, err := dialSocket(ctx, filepath.Join(home, socketName))
	if unserved(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	socket.Close()
	conn, err := homeChannel(home)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	status, err := sheafpb.NewDaemonServiceClient(conn).GetStatus(ctx, &sheafpb.GetStatusRequest{})
	if err != nil && ended(ctx) {
		return false, fmt.Errorf("%w: %w", ErrUnavailable, interruption(ctx))
	}
	return err == nil && !status.Temporary, nil
}

// watch replaces the daemon whenever it dies, until life ends. It stands back for as long as another
// daemon has taken over the home.
func (s *supervisor) watch(life context.Context, running *process) error {
	var delay delay
	for {
		if running != nil {
			if <-running.exited; life.Err() != nil && running.exit != nil {
				said := escape(strings.TrimSpace(string(running.stderr)))
				return fmt.Errorf("sheaf: sheafd did not stop cleanly (%w): %s", running.exit, said)
			}
		}
		if running = nil; !delay.wait(life) {
			return nil
		}
		found, err := served(life, s.home)
		if !found && err == nil {
			running, err = startProcess(life, life, s.program, s.arguments, *s.passphrase.Load())
		}
		s.failure.Store(&err)
	}
}

// lastFailure may be called on a nil supervisor, which has none.
func (s *supervisor) lastFailure() error {
	if s == nil || s.failure.Load() == nil {
		return nil
	}
	return *s.failure.Load()
}
