package main

import (
	"os"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/rs/zerolog"
)

func onTerminal() bool { return isatty.IsTerminal(os.Stderr.Fd()) }

// newLog returns a log on standard error: readable on a terminal, JSON otherwise.
func newLog(level zerolog.Level) zerolog.Logger {
	log := zerolog.New(os.Stderr)
	if onTerminal() {
		log = log.Output(zerolog.NewConsoleWriter(func(w *zerolog.ConsoleWriter) {
			w.Out, w.TimeFormat = os.Stderr, time.TimeOnly
		}))
	}
	return log.Level(level).With().Timestamp().Logger()
}

type logLevel string

func (l logLevel) level() zerolog.Level {
	level, _ := zerolog.ParseLevel(string(l)) // The flag's enum has checked it.
	return level
}
