package oncewardprom_test

import (
	"context"
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/onceward/onceward"
	oncewardprom "github.com/onceward/onceward/adapter/prometheus"
	"github.com/onceward/onceward/store/memory"
)

func Example() {
	metrics := oncewardprom.New()
	guard, err := onceward.New(onceward.Config{Store: memory.New(), Hooks: []onceward.Hooks{metrics.Hooks()}})
	if err != nil {
		log.Fatal(err)
	}
	metrics.Watch(guard)
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics)

	ctx := context.Background()
	for range 3 {
		charge := func(_ context.Context, cents int) (int, error) { return cents, nil }
		if _, err := onceward.Do(ctx, guard, onceward.Op{Name: "charge", Key: "order-1"}, 1850, charge); err != nil {
			log.Fatal(err)
		}
	}

	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if n := series.GetCounter().GetValue(); n > 0 {
				fmt.Println(family.GetName(), series.GetLabel()[0].GetValue(), n)
			}
		}
	}
	if err := guard.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// onceward_operations_total executed 1
	// onceward_operations_total replayed 2
}
