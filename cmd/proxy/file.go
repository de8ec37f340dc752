package main

import (
	"os"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/transcript"
)

// conversationFile names a saved conversation.
type conversationFile struct {
	File    string           `arg:"" help:"A request body, a list of messages or JSON Lines. \"-\" is standard input."`
	Dialect *history.Dialect `placeholder:"API" enum:"chat,messages,responses" help:"The file's API: chat, messages or responses. Default: detected."`
}

func (f conversationFile) read() (*history.Request, error) {
	var dialect history.Dialect
	if f.Dialect != nil {
		dialect = *f.Dialect
	}
	if f.File == "-" {
		return transcript.Read("standard input", os.Stdin, dialect)
	}
	file, err := os.Open(f.File)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return transcript.Read(f.File, file, dialect)
}
