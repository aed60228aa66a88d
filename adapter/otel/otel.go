// Package oncewardotel records guarded operations as OpenTelemetry spans.
//
//	hooks := oncewardotel.Hooks(otel.GetTracerProvider())
//	g, err := onceward.New(onceward.Config{Store: st, Hooks: []onceward.Hooks{hooks}})
package oncewardotel

import (
	"context"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store"
)

// spanKey finds these hooks' own span, since other hooks may start spans inside it.
type spanKey struct{ tracer *trace.Tracer }

// Hooks returns hooks that make one span for each guarded request, job attempt,
// Do and Step. It is a child of the caller's span, and the parent of the handler's.
//
// A span names its record by id. It has no key or scope, which may be personal data.
func Hooks(provider trace.TracerProvider) onceward.Hooks {
	tracer := provider.Tracer("github.com/onceward/onceward/adapter/otel")
	key := spanKey{&tracer}
	return onceward.Hooks{
		Start: func(ctx context.Context) context.Context {
			ctx, span := tracer.Start(ctx, "onceward")
			return context.WithValue(ctx, key, span)
		},
		Finish: func(ctx context.Context, e onceward.Event) {
			span := ctx.Value(key).(trace.Span)
			if span.IsRecording() {
				describe(span, e)
			}
			span.End()
		},
	}
}

func describe(span trace.Span, e onceward.Event) {
	span.SetName(strings.TrimSpace("onceward " + e.Route))
	span.SetAttributes(attribute.String("onceward.result", string(e.Result)), attribute.Int("onceward.status", e.Status))
	if e.ID != (store.ID{}) {
		span.SetAttributes(attribute.String("onceward.id", e.ID.String()))
	}
	if e.Observed {
		span.SetAttributes(attribute.Bool("onceward.observed", true))
	}
	if e.Err != nil {
		span.SetAttributes(attribute.String("onceward.code", e.Err.Code))
	}
	// A caller's mistake, or an error that the application chose to give, is not the Guard's failure.
	switch {
	case e.Result == onceward.ResultUnknown:
		span.SetStatus(codes.Error, onceward.ErrOutcomeUnknown.Code)
	case e.Err != nil && e.Err.Status >= http.StatusInternalServerError:
		span.SetStatus(codes.Error, e.Err.Code)
	}
}
