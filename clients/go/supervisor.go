package sheaf

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"time"

	"sheaf.invalid/sheaf/sheafpb"
)

// steadyAfter is how long a daemon must have run for its death not to count as part of a series.
const steadyAfter = 10 * time.Second

// supervisor keeps a daemon running for a home.
type supervisor struct {
	program, home string
	// stop may be called once.
	stop func() error

	mutex      sync.Mutex
	passphrase Secret
	// failure is why the last restart failed, if it did.
	failure error
}

// attachOrStart returns nil if somebody else's daemon serves the home.
func attachOrStart(ctx context.Context, home string, passphrase Secret) (*supervisor, error) {
	if found, err := served(ctx, home); found || err != nil {
		return nil, err
	}
	program, err := exec.LookPath("sheafd")
	if errors.Is(err, exec.ErrNotFound) {
		return nil, ErrNotInstalled
	} else if err != nil {
		return nil, &StartError{Err: err}
	}
	running, err := startProcess(ctx, program, home, passphrase)
	if err != nil {
		// Another program may have started one at the same moment.
		if found, _ := served(ctx, home); found {
			return nil, nil
		}
		return nil, err
	}
	life, end := context.WithCancel(context.Background())
	stopped := make(chan error)
	s := &supervisor{program: program, home: home, passphrase: passphrase, stop: func() error {
		end()
		return <-stopped
	}}
	go func() { stopped <- s.watch(life, running) }()
	return s, nil
}

// served reports whether a daemon answers in home that will not end with some `sheaf` command.
func served(ctx context.Context, home string) (bool, error) {
	// gRPC would give the dialler's error only as text.
	socket, err := dialHome(ctx, home)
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

// watch replaces the daemon whenever it dies, and stops it when ctx ends.
func (s *supervisor) watch(ctx context.Context, running *process) error {
	var delay delay
	for {
		since := time.Now()
		select {
		case <-ctx.Done():
			return running.stop()
		case <-running.exited:
		}
		if time.Since(since) > steadyAfter {
			delay.reset()
		}
		for running = nil; running == nil; running = s.restart(ctx) {
			if !delay.wait(ctx) {
				return nil
			}
		}
	}
}

// restart returns nil if it fails, or for as long as another daemon has taken over the home.
func (s *supervisor) restart(ctx context.Context) (running *process) {
	found, err := served(ctx, s.home)
	if !found && err == nil {
		s.mutex.Lock()
		passphrase := s.passphrase
		s.mutex.Unlock()
		running, err = startProcess(ctx, s.program, s.home, passphrase)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.failure = err
	return running
}

func (s *supervisor) setPassphrase(passphrase Secret) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.passphrase = passphrase
}

func (s *supervisor) lastFailure() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.failure
}
