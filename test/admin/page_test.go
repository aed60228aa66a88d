package admin_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/onceward/onceward/internal/testenv/browsertest"
)

// operator is somebody at the page.
type operator struct{ *browsertest.Page }

func (o operator) click(selector string) { o.Do(chromedp.Click(chromedp.CSS(selector))) }

func (o operator) press(within, label string) {
	button := fmt.Sprintf(`[...document.querySelectorAll(%q)].find(b => b.textContent == %q)`, within+" button", label)
	o.Await(button)
	browsertest.Eval[bool](o.Page, button+".click(), true")
}

func (o operator) enter(selector, text string) {
	o.Do(chromedp.WaitVisible(chromedp.CSS(selector)))
	browsertest.Eval[bool](o.Page, fmt.Sprintf(`document.querySelector(%q).value = "", true`, selector))
	o.Do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (o operator) sees(selector, text string) {
	o.Await(fmt.Sprintf(`(e => e?.checkVisibility() && e.innerText.includes(%q))(document.querySelector(%q))`, text, selector))
}

func (o operator) find(key string) {
	o.enter("#find", key+kb.Enter)
	o.sees("#tabs", "Search")
	o.sees("#rows", key)
}

func TestPage(t *testing.T) {
	t.Parallel()
	const hostile = `<img src=x onerror=window.ran=1>"'`
	r := start(t)
	for range 2 {
		r.postTo("/<b>bold</b>", hostile, "<script>window.ran=1</script>\u202e").want(t, http.StatusCreated, "")
	}
	r.lose("happened")
	r.lose("did-not")
	contested := r.lose("contested")
	for i := range 20 {
		r.lose(fmt.Sprint("backlog-", i))
	}
	webhook := r.failWebhook("export-1")

	o := operator{browsertest.Start(t)}
	o.Do(chromedp.Navigate(r.AdminURL))
	browsertest.Eval[bool](o.Page, `window.faults = [];
		for (const name of ["error", "unhandledrejection", "securitypolicyviolation"]) addEventListener(name, e => faults.push(name + ": " + (e.message ?? e.reason ?? e.blockedURI)));
		true`)

	// Nothing shows without the token.
	o.enter("#token", "not-the-token"+kb.Enter)
	o.sees("#sign-in", "not accepted")
	if text := browsertest.Eval[string](o.Page, "document.body.textContent"); strings.Contains(text, "backlog") {
		t.Errorf("records show before signing in: %s", text)
	}
	o.enter("#token", token+kb.Enter)

	// Unknown outcomes come first, a page at a time.
	o.sees("#health", "Store healthy")
	o.sees("#tiles .warn", "23")
	o.sees("#legend .replayed", "1")
	o.Await(`document.querySelector("#chart rect.executed") && document.querySelector("#chart rect.unknown")`)
	o.Await(`rows.children.length == 20`)
	o.press("#records", "Show more")
	o.Await(`rows.children.length == 23 && more.hidden`)

	// Resolving.
	o.find("happened")
	o.press("#rows", "Resolve")
	o.enter("[name=status]", "201")
	o.enter("[name=headers]", "no colon")
	o.enter("[name=body]", `{"id":7}`)
	o.press("dialog", "Resolve")
	o.sees("dialog [role=alert]", "Name: value")
	o.enter("[name=headers]", "Location: http://shop.example/orders/7")
	o.press("dialog", "Resolve")
	o.sees("#rows", "done · 201")
	if got := r.post("happened", "").want(t, http.StatusCreated, `{"id":7}`).header.Get("Location"); got != "http://shop.example/orders/7" {
		t.Errorf("Location is %q", got)
	}

	// Releasing early takes a tick.
	o.find("did-not")
	o.press("#rows", "Release")
	o.press("dialog", "Release")
	o.sees("dialog [role=alert]", "may still be")
	o.click("[name=force]")
	o.press("dialog", "Release")
	o.sees("#empty", "Nothing has that key")
	r.post("did-not", "second run").want(t, http.StatusCreated, "second run")

	// A colleague gets there first.
	o.find("contested")
	o.press("#rows", "Release")
	r.change("resolve", contested, `"response": {"status": 204}`).want(t, http.StatusNoContent, "")
	o.click("[name=force]")
	o.press("dialog", "Release")
	o.sees("dialog [role=alert]", "has changed")
	o.press("dialog", "Cancel")
	r.post("contested", "").want(t, http.StatusNoContent, "")

	// Jobs and webhooks.
	o.press("#tabs", "Jobs")
	o.press("#choices", "Finished")
	o.sees("#rows", "export-1")
	o.press("#tabs", "Webhooks")
	o.sees("#rows", "the receiver answered 410")
	r.receiverOpen.Store(true)
	o.press("#rows", "Resend")
	o.press("dialog", "Resend")
	r.awaitDelivery(webhook.Key)
	o.Await("!dialog.open")

	// A caller's text stays text.
	o.find(hostile)
	o.sees("#rows", "POST /<b>bold</b>")
	o.press("#rows", hostile)
	o.sees("dialog pre", `<script>window.ran=1</script>\u{202e}`)
	o.press("dialog", "Delete")
	o.sees("dialog", "for good")
	o.press("dialog", "Delete")
	o.sees("#toast", hostile)
	for what, check := range map[string]string{
		"no script ran":         `window.ran === undefined`,
		"no markup was made":    `!document.querySelector("body script, b, img[src=x]")`,
		"all came from inside":  `performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin + "/"))`,
		"no token is left over": `!document.cookie && !localStorage.length`,
	} {
		if !browsertest.Eval[bool](o.Page, check) {
			t.Errorf("it is not so that %s", what)
		}
	}
	if faults := browsertest.Eval[[]string](o.Page, "faults"); len(faults) > 0 {
		t.Errorf("the page had errors: %q", faults)
	}
	if !browsertest.Eval[bool](o.Page, `try { rows.innerHTML = "<b>"; false } catch { true }`) {
		t.Error("the content policy lets a string become markup")
	}

	r.Kill()
	o.sees("#health", "No contact")
}
