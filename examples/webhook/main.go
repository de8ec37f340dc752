// Webhook is a custom compactor for Pleat's webhook step. It keeps what the user
// wrote and drops what the model and its tools produced. It uses nothing but
// JSON over HTTP, so it can be carried over to any language.
//
//	go run ./examples/webhook &
//	pleat --config examples/webhook/pleat.yaml --upstream URL
package main

import (
	"encoding/json"
	"flag"
	"log"
	"net/http"
	"strings"
	"time"
)

const (
	maxBody = 128 << 20
	// bytesPerToken is a cautious guess. Pleat counts the result itself.
	bytesPerToken = 3
	heading       = "[Earlier replies and tool results were removed. The user had written:]"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:9101", "address to listen on")
	flag.Parse()
	http.HandleFunc("POST /compact", compact)
	server := &http.Server{Addr: *listen, ReadTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}

// A message has the two fields that a user message has in every dialect.
type message struct {
	Role    string `json:"role"`
	Content text   `json:"content"`
}

// text is a message's content, which is a string or a list of parts.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	var parts []struct {
		Text string `json:"text"`
	}
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(t))
	}
	for _, part := range parts {
		if part.Text != "" {
			*t += text(part.Text) + "\n"
		}
	}
	return nil
}

func compact(w http.ResponseWriter, r *http.Request) {
	var in struct {
		Messages     []message `json:"messages"`
		TargetTokens int       `json:"target_tokens"`
	}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&in); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var lines []string
	size := len(heading)
	for i, m := range in.Messages {
		// Pleat keeps the first message, the task, whatever is returned.
		if i == 0 || m.Role != "user" {
			continue
		}
		// An earlier fold's result comes back as a user message.
		for line := range strings.Lines(strings.TrimPrefix(string(m.Content), heading)) {
			if line = strings.TrimSpace(line); line != "" {
				lines, size = append(lines, line), size+len(line)+1
			}
		}
	}
	for len(lines) > 0 && size > in.TargetTokens*bytesPerToken {
		lines, size = lines[1:], size-len(lines[0])-1
	}
	// One user message is a valid history in every dialect.
	result := message{Role: "user", Content: text(heading + "\n" + strings.Join(lines, "\n"))}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string][]message{"messages": {result}})
}
