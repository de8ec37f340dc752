package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/pleat/pleat/internal/fake"
)

// agent is the command that tests give to pleat run. Each argument is an action.
func agent() {
	for _, arg := range os.Args[1:] {
		switch action, value, _ := strings.Cut(arg, "="); action {
		case "env":
			fmt.Println(os.Getenv(value))
		case "echo":
			_, _ = io.Copy(os.Stdout, os.Stdin)
		case "send":
			send(fake.Dialect(value))
		case "signals":
			reportSignals()
		case "exit":
			code, _ := strconv.Atoi(value)
			os.Exit(code)
		default:
			fmt.Println("argument", arg)
		}
	}
}

// send posts a long history to the URL that the dialect's SDK would use.
func send(d fake.Dialect) {
	base, path := os.Getenv("ANTHROPIC_BASE_URL"), d.Path()
	if d != fake.Messages {
		base, path = os.Getenv("OPENAI_BASE_URL"), strings.TrimPrefix(path, "/v1")
	}
	resp, err := fake.Client{URL: base, Dialect: d}.Post(context.Background(), path, longHistory().Body(d))
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if _, err := fake.ReadReply(d, resp); err != nil {
		log.Fatal(err)
	}
}

// reportSignals prints each signal, up to SIGTERM.
func reportSignals() {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, os.Interrupt, syscall.SIGHUP, syscall.SIGTERM)
	fmt.Println("waiting")
	for sig := range signals {
		fmt.Println("got", sig)
		if sig == syscall.SIGTERM {
			return
		}
	}
}
