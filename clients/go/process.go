package sheaf

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	passphraseVariable = "SHEAF_PASSPHRASE"
	stderrBytes        = 8 << 10
	startPatience      = time.Minute
	stopPatience       = 30 * time.Second
)

// process is one run of sheafd. Its stderr and exit may be read once exited is closed.
type process struct {
	exited chan struct{}
	stderr tail
	exit   error
}

// startProcess returns once the daemon listens, or ctx ends. The daemon is stopped when life ends.
func startProcess(ctx, life context.Context, program string, arguments []string, passphrase Secret) (*process, error) {
	p := &process{exited: make(chan struct{})}
	command := exec.CommandContext(life, program, arguments...)
	command.Stderr, command.WaitDelay = &p.stderr, stopPatience
	// Ctrl-C is for the app, which may still need the daemon while it winds down.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, passphraseVariable+"=") })
	if passphrase != "" {
		// Unlike the environment, a pipe cannot be read later.
		reader, writer, err := os.Pipe()
		if err != nil {
			return nil, &StartError{Err: err}
		}
		defer reader.Close()
		go func() {
			defer writer.Close()
			// A daemon that does not get it says so. It drops one final line break.
			io.WriteString(writer, string(passphrase)+"\r\n")
		}()
		command.ExtraFiles, command.Args = []*os.File{reader}, append(command.Args, "--passphrase-file", "/dev/fd/3")
	}
	stdin, noInput := command.StdinPipe()
	stdout, noOutput := command.StdoutPipe()
	// Closing stdin stops the daemon, and the kernel does that however this process ends. With
	// ErrProcessDone, Wait reports how the daemon ended and not that life did.
	command.Cancel = func() error { return errors.Join(stdin.Close(), os.ErrProcessDone) }
	if err := errors.Join(noInput, noOutput, command.Start()); err != nil {
		return nil, &StartError{Err: err}
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	spare := context.AfterFunc(ctx, func() {
		command.Process.Kill()
		stdout.Close()
	})
	printed, _ := stdout.Read(make([]byte, 1))
	go func() {
		p.exit = command.Wait()
		close(p.exited)
	}()
	if printed > 0 && spare() {
		return p, nil
	}
	<-p.exited
	return nil, &StartError{Stderr: string(p.stderr), Err: cmp.Or(ctx.Err(), p.exit, errors.New("it ended without listening"))}
}

// tail keeps the last stderrBytes that are written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = (*t)[max(0, len(*t)-stderrBytes):]
	return len(data), nil
}
