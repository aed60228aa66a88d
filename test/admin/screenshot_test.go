package admin_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/onceward/onceward/internal/testenv/browsertest"
)

// TestScreenshots takes pictures of the page into the folder ONCEWARD_SCREENSHOTS,
// after sending it traffic for ONCEWARD_SCREENSHOTS_TRAFFIC. 5m fills the chart.
func TestScreenshots(t *testing.T) {
	folder := os.Getenv("ONCEWARD_SCREENSHOTS")
	if folder == "" {
		t.Skip("ONCEWARD_SCREENSHOTS names no folder")
	}
	length, _ := time.ParseDuration(os.Getenv("ONCEWARD_SCREENSHOTS_TRAFFIC")) // none by default
	r := start(t)
	r.failWebhook("export-2027-01")
	r.post("order-1042", `{"id": 1042, "total": "18.50", "currency": "EUR"}`, "Tenant", "acme")
	for _, lost := range [][3]string{
		{"/v1/payments", "7c9e6679-7425-40de-944b-e07fc1f90ae7", "acme"},
		{"/v1/refunds", "refund-88213", "globex"},
		{"/v1/payments", "f47ac10b-58cc-4372-a567-0e02b2c3d479", "initech"},
	} {
		r.traffic(length / 4)
		r.postTo(lost[0], lost[1], "", "Tenant", lost[2], "X-Lose", "1").want(t, http.StatusGatewayTimeout, "")
	}
	r.traffic(length / 4)

	o := operator{browsertest.Start(t)}
	shoot := func(name string) {
		for _, scheme := range []string{"dark", "light"} {
			o.Do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
				_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
					Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
				})
				return err
			}))
			must(t, os.WriteFile(filepath.Join(folder, name+"-"+scheme+".png"), browsertest.Run(o.Page, chromedp.FullScreenshot(100)), 0o644))
		}
	}
	o.Do(chromedp.EmulateViewport(1280, 820), chromedp.Navigate(r.AdminURL))
	o.sees("#sign-in", "Admin token")
	shoot("sign-in")
	o.enter("#token", token+kb.Enter)
	o.sees("#rows", "refund")
	shoot("operator")
	o.press("#rows", "Resolve")
	shoot("resolve")
	o.press("dialog", "Cancel")
	o.find("order-1042")
	o.press("#rows", "order-1042")
	o.sees("dialog", "18.50")
	shoot("record")
	o.press("dialog", "Close")
	o.press("#tabs", "Webhooks")
	o.sees("#rows", "Resend")
	o.Do(chromedp.EmulateViewport(390, 820))
	shoot("phone")
}

// traffic is a gentle swell of requests, some retried and a few mistaken.
func (r *rig) traffic(length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); {
		key := fmt.Sprint("order-", rand.Int64())
		r.post(key, "one")
		if luck := rand.N(100); luck < 20 {
			r.post(key, "one")
		} else if luck < 24 {
			r.post(key, "another")
		}
		perSecond := 9 + 4*math.Sin(float64(time.Now().Unix())/31)
		time.Sleep(time.Duration(rand.ExpFloat64() / perSecond * float64(time.Second)))
	}
}
