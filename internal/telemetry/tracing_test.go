package telemetry_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/pleat/pleat/internal/telemetry"
)

// setOTEL replaces the OTEL_ variables with the given NAME=value pairs, and
// turns tracing off again when the test ends.
func setOTEL(t *testing.T, pairs ...string) {
	t.Helper()
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	t.Cleanup(func() {
		otel.SetTracerProvider(noop.NewTracerProvider())
		otel.SetTextMapPropagator(propagation.NewCompositeTextMapPropagator())
	})
}

// collect starts tracing to a collector on loopback. The function that it
// returns stops tracing, and returns the bodies that the collector received.
func collect(t *testing.T, env ...string) func() []string {
	t.Helper()
	var mu sync.Mutex
	var bodies []string
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("export to %s: %v", r.URL.Path, err)
		}
		mu.Lock()
		defer mu.Unlock()
		bodies = append(bodies, string(body))
	}))
	t.Cleanup(collector.Close)
	setOTEL(t, append(env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL)...)
	shutdown, err := telemetry.StartTracing(t.Context(), "v1.2.3")
	if err != nil {
		t.Fatal(err)
	}
	return func() []string {
		t.Helper()
		if err := shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}
		mu.Lock()
		defer mu.Unlock()
		return bodies
	}
}

func TestTracingFollowsTheStandardVariables(t *testing.T) {
	for env, want := range map[string][]string{
		"OTEL_SDK_DISABLED=false":               {"a-span", "pleat", "v1.2.3"},
		"OTEL_SERVICE_NAME=gateway":             {"a-span", "gateway"},
		"OTEL_EXPORTER_OTLP_PROTOCOL=http/json": {`"a-span"`},
		"OTEL_SDK_DISABLED=TRUE":                nil,
		"OTEL_TRACES_EXPORTER=none":             nil,
		"OTEL_TRACES_SAMPLER=always_off":        nil,
	} {
		t.Run(env, func(t *testing.T) {
			stop := collect(t, env)
			_, span := otel.Tracer("test").Start(t.Context(), "a-span")
			span.End()
			got := strings.Join(stop(), "")
			if want == nil && got != "" {
				t.Errorf("exported %q", got)
			}
			for _, s := range want {
				if !strings.Contains(got, s) {
					t.Errorf("%q is not in the export %q", s, got)
				}
			}
		})
	}
}

func TestTracingIsOffWhenUnset(t *testing.T) {
	setOTEL(t)
	before := otel.GetTracerProvider()
	shutdown, err := telemetry.StartTracing(t.Context(), "v1.2.3")
	if err != nil {
		t.Fatal(err)
	}
	if otel.GetTracerProvider() != before || len(otel.GetTextMapPropagator().Fields()) > 0 {
		t.Error("otel's globals changed")
	}
	if err := shutdown(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestUnsupportedExportersAreNamed(t *testing.T) {
	for env, want := range map[string]string{
		"OTEL_TRACES_EXPORTER=zipkin":      `OTEL_TRACES_EXPORTER is "zipkin"`,
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc": `over "grpc"`,
	} {
		t.Run(env, func(t *testing.T) {
			setOTEL(t, "OTEL_TRACES_EXPORTER=otlp", env)
			if _, err := telemetry.StartTracing(t.Context(), ""); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("error = %v, want %s", err, want)
			}
		})
	}
}
