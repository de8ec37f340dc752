// Hooks is a hook server for Pleat. Before a fold it archives the messages that
// are about to go and names the archive as the fold's checkpoint. After a fold
// it logs the result.
//
//	export HOOK_TOKEN=$(openssl rand -hex 16)
//	go run ./examples/hooks -dir archive &
//	pleat --config examples/hooks/pleat.yaml --upstream URL
package main

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

const maxBody = 128 << 20

func main() {
	listen := flag.String("listen", "127.0.0.1:9100", "address to listen on")
	dir := flag.String("dir", "archive", "folder for the folded messages")
	flag.Parse()
	token := os.Getenv("HOOK_TOKEN")
	if token == "" {
		log.Fatal("set HOOK_TOKEN to the secret that Pleat is to send")
	}
	if err := os.MkdirAll(*dir, 0o700); err != nil {
		log.Fatal(err)
	}
	h := hooks{dir: *dir, token: token, log: log.Default()}
	server := &http.Server{Addr: *listen, Handler: h.handler(), ReadTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}

type hooks struct {
	dir, token string
	log        *log.Logger
}

func (h hooks) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /before", h.before)
	mux.HandleFunc("POST /after", h.after)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+h.token)) != 1 {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		mux.ServeHTTP(w, r)
	})
}

func (h hooks) before(w http.ResponseWriter, r *http.Request) {
	var proposal struct {
		Messages json.RawMessage `json:"messages"`
	}
	if err := json.NewDecoder(r.Body).Decode(&proposal); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	// Named by content, so that a fold which is drafted twice is archived once.
	name := fmt.Sprintf("%x.json", sha256.Sum256(proposal.Messages))
	if err := os.WriteFile(filepath.Join(h.dir, name), proposal.Messages, 0o600); err != nil {
		h.log.Print(err)
		http.Error(w, "cannot archive", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]string{
		"instructions": "Keep every ticket number.",
		"checkpoint":   name,
	})
}

func (h hooks) after(w http.ResponseWriter, r *http.Request) {
	var event struct {
		Result     string `json:"result"`
		Before     int    `json:"tokens_before"`
		After      int    `json:"tokens_after"`
		Checkpoint string `json:"checkpoint"`
	}
	if err := json.NewDecoder(r.Body).Decode(&event); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	h.log.Printf("result=%q tokens=%d->%d archive=%q", event.Result, event.Before, event.After, event.Checkpoint)
	w.WriteHeader(http.StatusNoContent)
}
