// Package admin serves what operators look at: the dashboard, metrics and health.
package admin

import (
	"fmt"
	"net"
	"net/http"

	"github.com/pleat/pleat/internal/hostguard"
	"github.com/pleat/pleat/internal/telemetry"
)

// Options configure an [Admin].
type Options struct {
	// Metrics are served at /metrics, if not nil. The caller feeds them.
	Metrics *telemetry.Metrics
	// Ready decides /readyz. If nil, Pleat is always ready.
	Ready func() bool
	// Token, if set, is needed for all but the health paths.
	Token string
	// ShowContent lets the dashboard keep and show excerpts of messages and summaries.
	ShowContent bool
	// Addr is where the server listens.
	Addr net.Addr
	// BaseURL is the proxy's, which the dashboard shows until traffic arrives.
	BaseURL string
}

// An Admin is the handler of the admin address, and the [telemetry.Observer]
// that feeds its dashboard.
type Admin struct {
	http.Handler
	telemetry.SummaryObserver
}

// New returns an Admin. It fails if o.Addr is beyond loopback and o.Token is empty.
func New(o Options) (*Admin, error) {
	if o.Token == "" && !hostguard.IsLoopback(o.Addr) {
		return nil, fmt.Errorf("the admin address %v is not on loopback, so it needs a token", o.Addr)
	}
	ledger := newLedger(o.ShowContent)
	private := http.NewServeMux()
	private.Handle("GET /{$}", newDashboard(ledger, o.BaseURL))
	private.Handle("GET /static/{file}", http.FileServerFS(static))
	if o.Metrics != nil {
		private.Handle("GET /metrics", o.Metrics.Handler())
	}

	mux := http.NewServeMux()
	mux.Handle("/", requireToken(o.Token, private))
	mux.Handle("GET /healthz", probe(nil))
	mux.Handle("GET /readyz", probe(o.Ready))
	return &Admin{Handler: hostguard.Wrap(o.Addr, isolate(mux)), SummaryObserver: ledger}, nil
}

func probe(ok func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if ok != nil && !ok() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = fmt.Fprintln(w, "ok")
	}
}
