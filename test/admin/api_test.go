package admin_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/adminhttp"
	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
)

// change posts an action on the revision that was seen, with further members.
func (r *rig) change(action string, seen adminhttp.Record, members ...string) reply {
	r.t.Helper()
	members = append(members, fmt.Sprintf(`"revision": "%d"`, seen.Revision))
	return r.api(http.MethodPost, "records/"+seen.ID+"/"+action, "{"+strings.Join(members, ",")+"}")
}

func TestSettlingOnEveryStore(t *testing.T) {
	t.Parallel()
	for _, kind := range proxytest.Stores {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			r := start(t, "--store", kind.URL(t))

			seen := r.lose("paid")
			r.post("paid", "").want(t, http.StatusInternalServerError, "outcome_unknown")
			r.change("resolve", seen, `"response": {"status": 201, "headers": {"x-a": ["1", "2"]}, "body_base64": "/wA="}`).want(t, http.StatusNoContent, "")
			if res := r.post("paid", "").want(t, http.StatusCreated, "\xff\x00"); !slices.Equal(res.header["X-A"], []string{"1", "2"}) {
				t.Errorf("the replay's headers are %v", res.header)
			}
			for _, action := range []string{"release", "delete"} {
				r.change(action, seen, `"force": true`).want(t, http.StatusConflict, "stale_revision")
			}
			seen = decode[adminhttp.Record](t, r.api(http.MethodGet, "records/"+seen.ID, "").want(t, http.StatusOK, `"body_base64":"/wA="`).body)
			r.change("release", seen).want(t, http.StatusConflict, "wrong_state")
			r.change("resend", seen).want(t, http.StatusConflict, "wrong_state")
			r.change("delete", seen).want(t, http.StatusNoContent, "")
			r.api(http.MethodGet, "records/"+seen.ID, "").want(t, http.StatusNotFound, "no such record")
			r.Log().Await(t, regexp.MustCompile(`changed a record.*action=delete id=`+seen.ID))

			seen = r.lose("not-paid")
			r.change("release", seen).want(t, http.StatusConflict, "maybe_running")
			r.change("release", seen, `"force": true`).want(t, http.StatusNoContent, "")
			r.post("not-paid", "again").want(t, http.StatusCreated, "again")
			if runs := r.runs.Load(); runs != 3 {
				t.Errorf("the application ran %d times, want 3", runs)
			}

			webhook := r.failWebhook("export")
			r.receiverOpen.Store(true)
			r.change("resend", webhook).want(t, http.StatusNoContent, "")
			r.awaitDelivery(webhook.Key)
		})
	}
}

func TestListingOnEveryStore(t *testing.T) {
	t.Parallel()
	for _, kind := range proxytest.Stores {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			r := start(t, "--store", kind.URL(t))
			for i := range 7 {
				r.post("a&b=c%", "", "Tenant", fmt.Sprint("t", i))
				r.lose(fmt.Sprint("lost-", i), "Tenant", "t0")
			}
			job := r.failWebhook("export")
			jobID := r.list("key=export").Records[0].JobID
			for query, want := range map[string]int{
				"": 16, "state=unknown": 7, "scope=t0": 8, "scope=t0&state=done": 1, "kind=job": 1, "state=queued": 0, "undelivered=true": 1,
				"key=" + url.QueryEscape("a&b=c%"): 7, "find=lost-3": 1, "find=lost": 0,
				"find=" + job.ID: 1, "find=" + job.ID + "&scope=t0": 0, "find=" + jobID: 1, "find=" + jobID + "0": 0,
			} {
				ids := map[string]bool{}
				for cursor, more := "", true; more; more = cursor != "" {
					page := r.list(query + "&limit=3&cursor=" + url.QueryEscape(cursor))
					for _, record := range page.Records {
						ids[record.ID] = true
					}
					cursor = page.Next
				}
				if len(ids) != want {
					t.Errorf("%q gave %d records, want %d", query, len(ids), want)
				}
			}
			for _, query := range []string{
				"state=lost", "kind=x", "limit=0", "limit=1001", "limit=x", "undelivered=1", "stat=unknown", "key=a&key=b",
				"key=%00", "scope=%ff", "key=%zz", "cursor=9", "cursor=0nonsense", "state=unknown&cursor=0nonsense", "find=a&state=done",
			} {
				r.api(http.MethodGet, "records?"+query, "").want(t, http.StatusBadRequest, "invalid_input")
			}
			if failed := regexp.MustCompile(`onceward_store_errors_total\S+ [1-9].*`).FindString(r.metrics()); failed != "" {
				t.Errorf("bad input counted against the store: %s", failed)
			}
		})
	}
}

func TestBadChangesChangeNothing(t *testing.T) {
	t.Parallel()
	r := start(t, "--max-response", "1KiB")
	seen := r.lose("k")
	for _, members := range []string{
		`"force": true`, `"response": {"status": 99}`, `"response": {"status": 204, "body": "x"}`, `"response": {"status": 200, "bdy": "x"}`,
		`"response": {"status": 200, "body": "x", "body_base64": "eA=="}`, `"response": {"status": 200, "body_base64": "?"}`,
		`"response": {"status": 200, "headers": {"A": ["1\r\nB: 2"]}}`, `"response": {"status": 200, "body": "` + strings.Repeat("x", 1025) + `"}`,
	} {
		r.change("resolve", seen, members).want(t, http.StatusBadRequest, "invalid_input")
	}
	r.change("resolve", seen, `"response": {"status": 200, "body": "`+strings.Repeat("x", 1<<20+7<<10)+`"}`).want(t, http.StatusRequestEntityTooLarge, "1024")
	for _, body := range []string{"", "{", "null", `{"force": true}`, fmt.Sprintf(`{"revision": %d, "force": true}`, seen.Revision)} {
		r.api(http.MethodPost, "records/"+seen.ID+"/delete", body).want(t, http.StatusBadRequest, "revision")
	}
	r.api(http.MethodGet, "records/k", "").want(t, http.StatusBadRequest, "not a record id")
	if now := r.list("key=k").Records[0]; now.Revision != seen.Revision {
		t.Errorf("the record changed to %+v", now)
	}
}

func TestEveryAdminEndpointIsProtected(t *testing.T) {
	t.Parallel()
	r := start(t)
	seen := r.lose("private-key")
	doc, err := contract()
	must(t, err)
	body, bearer, tried := fmt.Sprintf(`{"revision": "%d", "force": true}`, seen.Revision), "Bearer "+token, 0
	for path, item := range doc.Paths.Map() {
		if !strings.HasPrefix(path, "/api/") {
			continue
		}
		for method := range item.Operations() {
			tried++
			to := r.AdminURL + strings.Replace(path, "{id}", seen.ID, 1)
			for _, wrong := range []string{"", "Bearer", "Bearer " + token[1:], bearer + "x", token, "Basic " + token, "Bearer # saved on Windows"} {
				documented(t, method, to, body, "Authorization", wrong).want(t, http.StatusUnauthorized, "admin token")
			}
			for _, from := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://shop.example"}, {"Origin", "null"}} {
				documented(t, method, to, body, "Authorization", bearer, from[0], from[1]).want(t, http.StatusForbidden, "cross_site")
			}
		}
	}
	if now := r.list("").Records; tried != 7 || len(now) != 1 || now[0].Revision != seen.Revision {
		t.Errorf("after %d endpoints, the records are %+v", tried, now)
	}
	documented(t, http.MethodGet, r.AdminURL+"/api/v1/overview", "", "Authorization", "bearer "+nextToken, "Origin", r.AdminURL).want(t, http.StatusOK, `"unknown":1`)
	if strings.Contains(r.Log().String(), token) {
		t.Error("the token is in the log")
	}
}

func TestWithoutATokenFileThereIsOnlyHealthAndMetrics(t *testing.T) {
	t.Parallel()
	r := start(t, "--admin-token-file=")
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		documented(t, http.MethodGet, r.AdminURL+path, "").want(t, http.StatusOK, "")
	}
	for _, path := range []string{"/", "/main.js", "/api/v1/records"} {
		_, res := send(t, http.MethodGet, r.AdminURL+path, "", "Authorization", "Bearer ")
		res.want(t, http.StatusNotFound, "--admin-token-file")
	}
}

func TestCallersEndpointsFitTheContract(t *testing.T) {
	t.Parallel()
	r := start(t, "--max-request", "1KiB", "--max-response", "100B")
	get := func(path string, headers ...string) reply {
		return documented(t, http.MethodGet, r.URL+path, "", headers...)
	}

	job := r.post("job", "the result", "Prefer", "respond-async").want(t, http.StatusAccepted, "").header.Get("Location")
	get(job, "Prefer", "wait=20").want(t, http.StatusOK, `"state"`)
	testenv.Await(t, "the job", func() bool { return strings.Contains(get(job).body, `"state":"done"`) })
	get(job+"/result").want(t, http.StatusCreated, "the result")
	get(job, "Authorization", "Bearer somebody-else").want(t, http.StatusNotFound, "not_found")

	stuck := r.post("stuck", "", "Prefer", "respond-async", "X-Hang", "1").header.Get("Location")
	get(stuck).want(t, http.StatusOK, `"key":"stuck"`)
	fitsSchema(t, "Problem", get(stuck+"/result").want(t, http.StatusConflict, "in_progress").body)

	r.lose("lost")
	get("/_onceward/keys/lost").want(t, http.StatusOK, `"state":"unknown"`)
	get("/_onceward/keys/job").want(t, http.StatusOK, `"status":201`)
	get("/_onceward/keys/none").want(t, http.StatusNotFound, "not_found")
	get("/_onceward/keys/null").want(t, http.StatusBadRequest, "key_invalid")

	long := strings.Repeat("x", 200)
	r.post("long", long).want(t, http.StatusCreated, long)
	r.post("long", long).want(t, http.StatusGone, `"original_status":201`)
	r.post("long", "other").want(t, http.StatusUnprocessableEntity, "key_reused")
	r.post("huge", strings.Repeat(long, 6)).want(t, http.StatusRequestEntityTooLarge, "request_too_large")
}

func TestContractNamesEveryErrorCode(t *testing.T) {
	t.Parallel()
	doc, err := contract()
	must(t, err)
	source, err := os.ReadFile("../../errors.go")
	must(t, err)
	codes := regexp.MustCompile(`(?:final|passing)\(\d+, "(\w+)"`).FindAllSubmatch(source, -1)
	if len(codes) == 0 {
		t.Fatal("errors.go has no codes where this test looks for them")
	}
	for _, code := range codes {
		if err := doc.Components.Schemas["Code"].Value.VisitJSON(string(code[1])); err != nil {
			t.Errorf("docs/openapi.yaml lacks the code %s", code[1])
		}
	}
}
