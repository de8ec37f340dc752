package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// StartTracing exports spans with OTLP over HTTP if the standard OTEL_ variables
// ask for it, by setting otel's global provider and propagator. Otherwise it
// does nothing. Shutdown sends the spans that are still queued.
func StartTracing(ctx context.Context, version string) (shutdown func(context.Context) error, err error) {
	wanted, err := tracingWanted()
	if err != nil {
		return nil, err
	}
	if !wanted {
		return func(context.Context) error { return nil }, nil
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "pleat"), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(),
		resource.WithFromEnv(), // Last, so that it wins.
	)
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("start the trace exporter: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	otel.SetTracerProvider(provider)
	otel.SetTextMapPropagator(propagation.TraceContext{})
	return provider.Shutdown, nil
}

// tracingWanted reads the variables that the Go SDK leaves to the program.
func tracingWanted() (bool, error) {
	env := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }
	exporter := env("OTEL_TRACES_EXPORTER")
	endpoint := cmp.Or(env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), env("OTEL_EXPORTER_OTLP_ENDPOINT"))
	protocol := cmp.Or(env("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), env("OTEL_EXPORTER_OTLP_PROTOCOL"), "http/protobuf")
	switch {
	case env("OTEL_SDK_DISABLED") == "true", exporter == "none", exporter == "" && endpoint == "":
		return false, nil
	case exporter != "" && exporter != "otlp":
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER is %q: set it to otlp or none", exporter)
	case protocol != "http/protobuf" && protocol != "http/json":
		return false, fmt.Errorf("cannot export traces over %q: set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf "+
			"with the collector's HTTP endpoint, or OTEL_TRACES_EXPORTER=none", protocol)
	}
	return true, nil
}
