package oncewardotel_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/onceward/onceward"
	oncewardotel "github.com/onceward/onceward/adapter/otel"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/memory"
)

func traced(t *testing.T, policy onceward.Policy, copies int) (*onceward.Guard, trace.Tracer, *tracetest.SpanRecorder) {
	recorder := tracetest.NewSpanRecorder()
	provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))
	cfg := onceward.Config{Store: memory.New(), Policy: policy, Logger: slog.New(slog.DiscardHandler)}
	for range copies {
		cfg.Hooks = append(cfg.Hooks, oncewardotel.Hooks(provider))
	}
	g, err := onceward.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Shutdown(context.Background()) })
	return g, provider.Tracer("test"), recorder
}

func TestSpansSayWhatHappened(t *testing.T) {
	g, _, recorder := traced(t, onceward.Policy{}, 1)
	mux := http.NewServeMux()
	mux.Handle("POST /orders/{id}", g.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("id") == "bad" {
			panic("no")
		}
		w.WriteHeader(http.StatusCreated)
	})))
	for _, c := range []struct{ key, id, want string }{
		{"a", "1", "Unset onceward.id=ID,onceward.result=executed,onceward.status=201"},
		{"a", "1", "Unset onceward.id=ID,onceward.result=replayed,onceward.status=201"},
		{"a", "2", "Unset onceward.code=key_reused,onceward.id=ID,onceward.result=refused,onceward.status=422"},
		{"null", "1", "Unset onceward.code=key_invalid,onceward.result=refused,onceward.status=400"},
		{"b", "bad", "Error onceward.code=outcome_unknown,onceward.id=ID,onceward.result=unknown,onceward.status=502"},
		{"b", "bad", "Error onceward.code=outcome_unknown,onceward.id=ID,onceward.result=refused,onceward.status=500"},
	} {
		recorder.Reset()
		r := httptest.NewRequest(http.MethodPost, "/orders/"+c.id, nil)
		r.Header.Set("Idempotency-Key", c.key)
		mux.ServeHTTP(httptest.NewRecorder(), r)
		spans := recorder.Ended()
		if len(spans) != 1 || spans[0].Name() != "onceward POST /orders/{id}" {
			t.Fatalf("got the spans %v", spans)
		}
		attrs := attribute.NewSet(spans[0].Attributes()...)
		got := fmt.Sprint(spans[0].Status().Code, " ", attrs.Encoded(attribute.DefaultEncoder()))
		if want := strings.Replace(c.want, "ID", store.NewID("", c.key).String(), 1); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestSpansNest(t *testing.T) {
	for copies, want := range map[int][]string{
		1: {"query", "onceward reserve", "onceward order", "consumer"},
		2: {"query", "onceward reserve", "onceward reserve", "onceward order", "onceward order", "consumer"},
	} {
		g, tracer, recorder := traced(t, onceward.Policy{Resumable: true}, copies)
		ctx, consumer := tracer.Start(t.Context(), "consumer")
		_, err := onceward.Do(ctx, g, onceward.Op{Name: "order", Key: "k"}, 0, func(ctx context.Context, _ int) (int, error) {
			return onceward.Step(ctx, "reserve", func(ctx context.Context) (int, error) {
				_, query := tracer.Start(ctx, "query")
				query.End()
				return 1, nil
			})
		})
		consumer.End()
		var names []string
		spans := recorder.Ended()
		for i, span := range spans {
			if names = append(names, span.Name()); i > 0 && !spans[i-1].Parent().Equal(span.SpanContext()) {
				t.Errorf("%s is not inside %s", spans[i-1].Name(), span.Name())
			}
		}
		if err != nil || !slices.Equal(names, want) {
			t.Errorf("got %q, %v; want %q", names, err, want)
		}
	}
}

func TestObservedReplayIsMarked(t *testing.T) {
	g, _, recorder := traced(t, onceward.Policy{Observe: true}, 1)
	for i, want := range []bool{false, true} {
		r := httptest.NewRequest(http.MethodPost, "/", nil)
		r.Header.Set("Idempotency-Key", "k")
		g.Middleware(http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(), r)
		if attrs := recorder.Ended()[i].Attributes(); slices.Contains(attrs, attribute.Bool("onceward.observed", true)) != want {
			t.Errorf("request %d has %v", i+1, attrs)
		}
	}
}
