// Package child runs a command as if the shell had started it directly: on the
// same terminal, with the same signals and the same exit code.
package child

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// The exit codes that shells use.
const (
	cannotRun = 126
	notFound  = 127
	signalled = 128 // plus the signal's number
)

// Run runs a command, with env added to the environment, and returns its exit
// code. If it could not be run, the code is the one a shell would give.
func Run(args, env []string) (code int, err error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), env...)

	signals := make(chan os.Signal, len(relayed))
	defer signal.Stop(signals)
	for _, sig := range relayed {
		// Catching an ignored signal would undo nohup for the command.
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	if err := cmd.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return notFound, err
	} else if err != nil {
		return cannotRun, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case sig := <-signals:
			if !sentByTerminal(sig) {
				_ = cmd.Process.Signal(sig) // It may just have exited.
			}
		case err := <-exited:
			if cmd.ProcessState == nil {
				return cannotRun, err
			}
			return exitCode(cmd.ProcessState), nil
		}
	}
}

func exitCode(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return signalled + int(status.Signal())
	}
	return state.ExitCode()
}
