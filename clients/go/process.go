package sheaf

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	passphraseVariable = "SHEAF_PASSPHRASE"
	stderrBytes        = 8 << 10
	startPatience      = time.Minute
	stopPatience       = 30 * time.Second
)

// process is one run of sheafd.
type process struct {
	command *exec.Cmd
	// stdin is closed to stop it, which the kernel does however this process ends.
	stdin  io.Closer
	exited chan struct{}
	// stderr and exit may be read once exited is closed.
	stderr tail
	exit   error
}

// startProcess returns once the daemon listens.
func startProcess(ctx context.Context, program, home string, passphrase Secret) (*process, error) {
	listening := make(chan struct{})
	p, err := spawn(program, home, passphrase, sync.OnceFunc(func() { close(listening) }))
	if err != nil {
		return nil, &StartError{Err: err}
	}
	select {
	case <-listening:
		return p, nil
	case <-p.exited:
		if err = p.exit; err == nil {
			err = errors.New("it ended without listening")
		}
	case <-time.After(startPatience):
		err = fmt.Errorf("it did not listen within %v", startPatience)
	case <-ctx.Done():
		err = interruption(ctx)
	}
	p.kill()
	return nil, &StartError{Stderr: string(p.stderr), Err: err}
}

func spawn(program, home string, passphrase Secret, printed onWrite) (*process, error) {
	command := exec.Command(program, "--home", home, "--until-stdin-closes")
	p := &process{command: command, exited: make(chan struct{})}
	command.Stdout, command.Stderr = printed, &p.stderr
	command.WaitDelay = time.Second
	// Ctrl-C is for the app, which may still need the daemon while it winds down.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, passphraseVariable+"=")
	})
	if passphrase != "" {
		// Unlike the environment, a pipe cannot be read later.
		reader, writer, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		go func() {
			defer writer.Close()
			// A daemon that does not get it says so. It drops one final line break.
			io.WriteString(writer, string(passphrase)+"\r\n")
		}()
		command.ExtraFiles = []*os.File{reader}
		command.Args = append(command.Args, "--passphrase-file", "/dev/fd/3")
	}
	var err error
	if p.stdin, err = command.StdinPipe(); err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.exit = command.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) stop() error {
	p.stdin.Close()
	select {
	case <-p.exited:
	case <-time.After(stopPatience):
		p.kill()
	}
	if p.exit != nil {
		said := escape(strings.TrimSpace(string(p.stderr)))
		return fmt.Errorf("sheaf: sheafd did not stop cleanly (%w): %s", p.exit, said)
	}
	return nil
}

func (p *process) kill() {
	// It may have exited already.
	p.command.Process.Kill()
	<-p.exited
}

// tail keeps the last stderrBytes that are written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = (*t)[max(0, len(*t)-stderrBytes):]
	return len(data), nil
}

// onWrite discards what is written to it, and is called each time.
type onWrite func()

func (f onWrite) Write(data []byte) (int, error) {
	f()
	return len(data), nil
}
