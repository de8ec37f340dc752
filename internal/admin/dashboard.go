package admin

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

var (
	//go:embed static
	static embed.FS
	//go:embed templates
	templateFiles embed.FS

	// Parsing waits for the first visit, to keep it out of start-up.
	templates = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(formats).ParseFS(templateFiles, "templates/*.html"))
	})
)

// A dashboard renders the ledger as whole pages. Its script fetches the same
// page again and patches in what differs, so html/template escapes all text.
type dashboard struct {
	ledger *ledger
	origin string // the proxy's base URL without /v1
}

func newDashboard(l *ledger, baseURL string) *dashboard {
	return &dashboard{l, strings.TrimSuffix(strings.TrimSuffix(baseURL, "/"), "/v1")}
}

// A page is what the templates see. It has an Overview, a Conversation, or
// neither if the conversation asked for is not known.
type page struct {
	ETag        string
	Since       time.Time
	Origin      string
	ShowContent bool

	Overview     *overview
	Conversation *conversation
	Chart        *chart
}

func (d *dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l := d.ledger
	p := page{Since: l.since, Origin: d.origin, ShowContent: l.showContent}
	p.ETag = fmt.Sprintf(`"%x-%x"`, l.since.UnixNano(), l.currentVersion())
	w.Header().Set("ETag", p.ETag)
	if r.Header.Get("If-None-Match") == p.ETag {
		w.WriteHeader(http.StatusNotModified)
		return
	}

	status, query := http.StatusOK, r.URL.Query()
	if id := query.Get("conversation"); id == "" {
		number, _ := strconv.Atoi(query.Get("page")) // Anything else means the first.
		p.Overview = l.overview(number)
	} else if p.Conversation = l.conversation(id); p.Conversation != nil {
		p.Chart = newChart(p.Conversation)
		slices.Reverse(p.Conversation.Folds)
	} else {
		status = http.StatusNotFound
	}

	var body bytes.Buffer
	if err := templates().ExecuteTemplate(&body, "page.html", p); err != nil {
		http.Error(w, "pleat: render the dashboard: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // A browser that left needs no answer.
}

// Newer and Older number the neighbouring pages, or are 0 if there is none.
func (o *overview) Newer() int { return o.Page - 1 }

func (o *overview) Older() int { return (o.Page + 1) % (o.Pages + 1) }
