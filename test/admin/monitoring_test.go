package admin_test

import (
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/internal/testenv/redistest"
)

func (r *rig) metrics() string {
	r.t.Helper()
	return documented(r.t, http.MethodGet, r.AdminURL+"/metrics", "").want(r.t, http.StatusOK, "").body
}

func (r *rig) awaitMetrics(lines ...string) (all string) {
	r.t.Helper()
	for _, line := range lines {
		testenv.Await(r.t, line, func() bool { all = r.metrics(); return strings.Contains(all, "\n"+line+"\n") })
	}
	return all
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + path)
	must(t, err)
	return string(text)
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	r := start(t, "--config", proxytest.File(t, "routes.yaml", "routes:\n  - match: POST /trial/{id}\n    observe: true\n"))
	for _, body := range []string{"a", "a", "a", "b"} {
		r.post("private-1", body, "Tenant", "private-tenant")
		r.postTo("/trial/private-path", "private-2", body)
	}
	r.lose("private-3")
	r.failWebhook("private-4")
	all := r.awaitMetrics(
		`onceward_operations_total{result="executed",route="default"} 2`,
		`onceward_operations_total{result="replayed",route="default"} 2`,
		`onceward_operations_total{result="refused",route="default"} 1`,
		`onceward_operations_total{result="unknown",route="default"} 1`,
		`onceward_operations_total{result="queued",route="default"} 1`,
		`onceward_errors_total{code="key_reused",route="default"} 1`,
		`onceward_observed_total{code="",result="replayed",route="POST /trial/{id}"} 2`,
		`onceward_observed_total{code="key_reused",result="refused",route="POST /trial/{id}"} 1`,
		`onceward_operations_total{result="replayed",route="POST /trial/{id}"} 0`,
		`onceward_added_latency_seconds_count{result="unknown"} 1`,
		`onceward_webhook_attempts_total{result="failed"} 1`,
		`onceward_store_up 1`, `onceward_unknown_outcomes 1`, `onceward_failed_webhooks 1`, `onceward_queued_jobs 0`,
	)
	if strings.Contains(all, "private") {
		t.Errorf("the metrics hold a key, a scope or a path:\n%s", all)
	}

	// Rules and docs name only metrics that exist, and the docs name them all.
	docs := read(t, "docs/monitoring.md")
	for _, name := range regexp.MustCompile(`\bonceward_\w+`).FindAllString(read(t, "deploy/alerts.yml")+read(t, "deploy/alerts_test.yml")+docs, -1) {
		if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(all) {
			t.Errorf("there is no metric %s", name)
		}
	}
	for _, family := range regexp.MustCompile(`# TYPE (onceward_\w+)`).FindAllStringSubmatch(all, -1) {
		if !strings.Contains(docs, "`"+family[1]+"`") {
			t.Errorf("docs/monitoring.md lacks %s", family[1])
		}
	}
	lint := exec.Command(testenv.Program(t, "promtool"), "check", "metrics")
	lint.Stdin = strings.NewReader(all)
	if out, err := lint.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	docs, tests := read(t, "docs/monitoring.md"), read(t, "deploy/alerts_test.yml")
	for _, alert := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(read(t, "deploy/alerts.yml"), -1) {
		if !strings.Contains(docs, "### "+alert[1]+"\n") || !strings.Contains(tests, `alertname="`+alert[1]+`"`) {
			t.Errorf("%s lacks a runbook entry, or a test in which it fires", alert[1])
		}
	}
	if out, err := exec.Command(testenv.Program(t, "promtool"), "test", "rules", "../../deploy/alerts_test.yml").CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}
}

func TestStoreOutage(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	r := start(t, "--store", redis.URL())
	seen := r.lose("k")
	r.awaitMetrics("onceward_unknown_outcomes 1")

	redis.Kill()
	if all := r.awaitMetrics("onceward_store_up 0", "onceward_unsaved_results 0"); strings.Contains(all, "onceward_unknown_outcomes") {
		t.Error("the number of unknown outcomes is given, although nobody knows it")
	} else if strings.Contains(all, `onceward_store_errors_total{method="count"} 0`) {
		t.Error("the failure was not counted")
	}
	documented(t, http.MethodGet, r.AdminURL+"/healthz", "").want(t, http.StatusOK, "ok")
	documented(t, http.MethodGet, r.AdminURL+"/readyz", "").want(t, http.StatusServiceUnavailable, "not ready")
	r.api(http.MethodGet, "overview", "").want(t, http.StatusOK, "store_error")
	r.change("release", seen).want(t, http.StatusServiceUnavailable, "store_unavailable")

	redis.Start()
	r.awaitMetrics("onceward_store_up 1", "onceward_unknown_outcomes 1")
	testenv.Await(t, "readiness", func() bool { return documented(t, http.MethodGet, r.AdminURL+"/readyz", "").status == http.StatusOK })
}
