package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// patience bounds each wait.
const patience = 30 * time.Second

// story is the client. All that it prints about the shop comes from the shop.
type story struct {
	*stage
	ctx    context.Context
	out    io.Writer
	client http.Client
}

func newStory(ctx context.Context, out io.Writer, s *stage) *story {
	return &story{s, ctx, out, http.Client{Transport: oneShot, Timeout: patience}}
}

const opening = `Onceward makes retrying an HTTP write safe. All of this is running now:

    client ──▶ a network that loses replies ──▶ onceward ──▶ a shop's API
`

func (s *story) tell() error {
	fmt.Fprint(s.out, opening)
	for i, scene := range []struct {
		title string
		play  func() error
	}{
		{"Add 100 apples, and retry until there is an answer", s.withoutKey},
		{"Add 100 pears in the same way, with an Idempotency-Key", s.withKey},
		{fmt.Sprintf("Send one sign-up %d times at once, with one key", duplicates), s.burst},
		{`Ask for a slow report, with "Prefer: respond-async"`, s.job},
	} {
		fmt.Fprintf(s.out, "\n%d. %s\n\n", i+1, scene.title)
		if err := scene.play(); err != nil {
			return fmt.Errorf("part %d of the demo went wrong: %w", i+1, err)
		}
	}
	return nil
}

func (s *story) withoutKey() error {
	if _, err := s.retry(2, "/stock/apples", "add=100", nil); err != nil {
		return err
	}
	return s.conclude("/stock/apples", 300, "✗ The shop has %d apples. Every try added 100.")
}

func (s *story) withKey() error {
	if _, err := s.retry(2, "/stock/pears", "add=100", http.Header{"Idempotency-Key": {"delivery-7"}}); err != nil {
		return err
	}
	return s.conclude("/stock/pears", 100, "✓ The shop has %d pears. The retries got the first try's answer.")
}

const duplicates = 50

func (s *story) burst() error {
	var group errgroup.Group
	answers := make([]answer, duplicates)
	for i := range answers {
		group.Go(func() (err error) {
			answers[i], err = s.send(http.MethodPost, s.networkURL+"/customers", "name=Ada", http.Header{"Idempotency-Key": {"sign-up-1"}})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	first, replayed := answers[0], 0
	for _, a := range answers {
		if a.status != first.status || a.body != first.body {
			return fmt.Errorf("one duplicate got %s, and another %s", first, a)
		} else if a.replayed {
			replayed++
		}
	}
	first.replayed = false
	s.line(fmt.Sprintf("%d answers", len(answers)), fmt.Sprintf("%s, all alike; %d were replays", first, replayed))
	return s.conclude("/customers", 1, "✓ The shop has %d customer. The duplicates waited for the first request.")
}

func (s *story) job() error {
	accepted, err := s.retry(1, "/reports", "", http.Header{"Idempotency-Key": {"report-1"}, "Prefer": {"respond-async"}})
	if err != nil {
		return err
	}
	select {
	case e := <-s.webhooks:
		if e.Type != "job.done" || e.Data.ID != accepted.job {
			return fmt.Errorf("expected job.done for the job %q, and got %+v", accepted.job, e)
		}
		s.line("webhook", e.Type+", signature verified")
	case <-time.After(patience):
		return errors.New("no signed webhook came")
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
	result, err := s.send(http.MethodGet, s.networkURL+"/_onceward/jobs/"+accepted.job+"/result", "", nil)
	if err != nil {
		return err
	}
	result.replayed = false // a job's result always comes from the store
	s.line("result", result.String())
	return s.conclude("/reports", 1, "✓ The shop made %d report, and no connection had to wait for it.")
}

// retry posts until a reply gets through a network that loses the first few.
func (s *story) retry(lose int, path, form string, header http.Header) (answer, error) {
	s.toLose.Store(int32(lose))
	for try := 1; ; try++ {
		label := fmt.Sprintf("try %d", try)
		a, err := s.send(http.MethodPost, s.networkURL+path, form, header)
		if err == nil {
			s.line(label, a.String())
		}
		if try > lose || !errors.Is(err, io.EOF) {
			return a, err
		}
		s.line(label, "the reply is lost")
	}
}

// conclude asks the shop itself for a number, and prints the verdict if it is the expected one.
func (s *story) conclude(path string, want int, verdict string) error {
	a, err := s.send(http.MethodGet, s.shopURL+path, "", nil)
	if err != nil {
		return err
	}
	var got tally
	if err := json.Unmarshal([]byte(a.body), &got); err != nil {
		return err
	} else if got.Count != want {
		return fmt.Errorf("the shop counts %d at %s, and should count %d", got.Count, path, want)
	}
	_, err = fmt.Fprintf(s.out, "\n   "+verdict+"\n", got.Count)
	return err
}

func (s *story) line(label, text string) { fmt.Fprintf(s.out, "     %-12s%s\n", label, text) }

type answer struct {
	status, body, job string
	replayed          bool
}

func (a answer) String() string {
	text := a.status + " " + a.body
	if a.job != "" {
		text = fmt.Sprintf("%s, job %.8s…", a.status, a.job)
	}
	if a.replayed {
		text += "   Idempotent-Replayed: true"
	}
	return text
}

// send makes one attempt. Any answer but a success is an error.
func (s *story) send(method, url, form string, header http.Header) (answer, error) {
	req, err := http.NewRequestWithContext(s.ctx, method, url, strings.NewReader(form))
	if err != nil {
		return answer{}, err
	}
	if header != nil {
		req.Header = header.Clone()
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	res, err := s.client.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	a := answer{res.Status, strings.TrimSpace(string(body)), res.Header.Get("Onceward-Job"), res.Header.Get("Idempotent-Replayed") == "true"}
	if err == nil && res.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s answered %s", method, req.URL.Path, a)
	}
	return a, err
}
