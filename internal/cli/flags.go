package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/reconciler"
)

// policyFlags are the settings that a route in the file can also have.
type policyFlags struct {
	RequireKey    bool       `help:"Refuse a write that has no key. Otherwise it passes unguarded."`
	TTL           duration   `name:"ttl" default:"24h" help:"How long a result is kept."`
	UnknownTTL    duration   `name:"unknown-ttl" default:"7d" help:"How long an unknown outcome blocks its key. Never less than --ttl."`
	Timeout       duration   `default:"55s" help:"How long the upstream may take."`
	Grace         pause      `default:"30s" help:"How long after its timeout a request may still have an effect."`
	Wait          pause      `default:"25s" help:"How long a duplicate waits for the first request before it gets 409."`
	ReleaseStatus []statuses `default:"401,403,408,425,429" placeholder:"STATUS" help:"Statuses that mean \"not started\" and free the key. 4xx, 5xx and none work too. Default: ${default}."`
	IgnoreField   []string   `placeholder:"POINTER" help:"A part of the body that may differ in a retry, as a JSON Pointer such as /sent_at."`
	ReplayCookies bool       `help:"Store and replay Set-Cookie."`
	OnUnknown     onUnknown  `default:"hold" help:"What to do about an unknown outcome: hold, ask (the reconciler) or rerun."`
	Observe       bool       `help:"Forward every request, and only report what would have been replayed or refused."`
}

func (f policyFlags) policy() onceward.Policy {
	return onceward.Policy{
		RequireKey: f.RequireKey, TTL: time.Duration(f.TTL), UnknownTTL: time.Duration(f.UnknownTTL), Timeout: time.Duration(f.Timeout),
		// To the library, zero means the default.
		Grace: cmp.Or(time.Duration(f.Grace), time.Nanosecond), Wait: cmp.Or(time.Duration(f.Wait), -1),
		ReleaseStatus: append([]int{}, slices.Concat(f.ReleaseStatus...)...),
		IgnoreFields:  f.IgnoreField, ReplayCookies: f.ReplayCookies, Observe: f.Observe,
		OnUnknown: onceward.OnUnknown(f.OnUnknown),
	}
}

type callerFlags struct {
	KeyHeader        []string `default:"Idempotency-Key" help:"A header that carries the key."`
	ScopeHeader      string   `placeholder:"NAME" help:"A header that gives each tenant its own key space."`
	Credential       []string `placeholder:"NAME" help:"A further header or cookie:NAME that a retry must have unchanged."`
	IgnoreCredential []string `placeholder:"NAME" help:"A header or cookie:NAME that may differ in a retry. * matches any ending."`
	RateLimit        float64  `placeholder:"N" help:"New operations a second for each caller, on each replica. Default: no limit."`
	RateBurst        int      `placeholder:"N" help:"New operations that a caller may start at once. Default: --rate-limit."`
}

func (f callerFlags) apply(cfg *onceward.Config) error {
	cfg.KeyHeaders, cfg.ScopeHeader = f.KeyHeader, f.ScopeHeader
	cfg.Credentials, cfg.IgnoreCredentials = slices.Clone(f.Credential), f.IgnoreCredential
	cfg.RateLimit.PerSecond, cfg.RateLimit.Burst = f.RateLimit, f.RateBurst
	return nil
}

type limitFlags struct {
	Lease         duration `default:"15s" help:"How long a replica may be silent before its running requests count as interrupted."`
	MaxRequest    size     `default:"32MiB" help:"The largest guarded request body."`
	MaxResponse   size     `default:"32MiB" help:"The largest response body that is kept."`
	MaxBuffered   size     `placeholder:"SIZE" help:"Memory for bodies. Default: 256MiB, or four times --max-request if that is more."`
	MaxConcurrent int      `default:"16384" help:"Guarded requests in progress at once."`
	ReadTimeout   duration `default:"60s" help:"How long a client may take to send a guarded request's body."`
}

func (f limitFlags) apply(cfg *onceward.Config) error {
	cfg.Lease, cfg.ReadTimeout, cfg.MaxConcurrent = time.Duration(f.Lease), time.Duration(f.ReadTimeout), f.MaxConcurrent
	cfg.MaxRequest, cfg.MaxResponse, cfg.MaxBuffered = int64(f.MaxRequest), int64(f.MaxResponse), int64(f.MaxBuffered)
	return nil
}

type jobFlags struct {
	EncryptionKeyFile string     `placeholder:"FILE" help:"Seal stored responses and queued requests. One key a line: the first seals, all open."`
	Async             bool       `help:"Run requests that send \"Prefer: respond-async\" as durable jobs. Needs --encryption-key-file."`
	JobWorkers        int        `default:"16" help:"Jobs that this replica runs at once."`
	JobTimeout        duration   `default:"10m" help:"How long the upstream may take over a job."`
	MaxQueued         int        `default:"100000" help:"Jobs that may wait in the store."`
	WebhookURL        []string   `name:"webhook-url" placeholder:"URL" help:"Where to announce the end of each job."`
	WebhookSecretFile string     `placeholder:"FILE" help:"Secrets that sign webhooks and the reconciler's questions, one a line."`
	WebhookRetries    []duration `placeholder:"PAUSE" help:"The pauses after each failed delivery. Default: twelve, over 76 hours."`
	ReconcilerURL     string     `name:"reconciler-url" placeholder:"URL" help:"Where to ask about unknown outcomes, for --on-unknown ask."`
}

func (f jobFlags) apply(cfg *onceward.Config) (err error) {
	if f.EncryptionKeyFile != "" {
		text, err := readText("--encryption-key-file", f.EncryptionKeyFile)
		if err != nil {
			return err
		}
		if cfg.EncryptionKeys, err = onceward.ParseEncryptionKeys(text); err != nil {
			return fmt.Errorf("--encryption-key-file: %s: %w", f.EncryptionKeyFile, err)
		}
	}
	var secrets []string
	if f.WebhookSecretFile != "" {
		if secrets, err = readSecrets("--webhook-secret-file", f.WebhookSecretFile); err != nil {
			return err
		}
	} else if len(f.WebhookURL) > 0 || f.ReconcilerURL != "" {
		return errors.New("--webhook-url and --reconciler-url need --webhook-secret-file; make a secret with `onceward keygen`")
	}
	if f.ReconcilerURL != "" {
		if cfg.Reconciler, err = reconciler.New(f.ReconcilerURL, secrets, cfg.MaxResponse); err != nil {
			return fmt.Errorf("--reconciler-url: %w", err)
		}
	}
	if !f.Async && len(f.WebhookURL) > 0 {
		return errors.New("--webhook-url announces jobs, so it needs --async")
	} else if !f.Async {
		return nil
	}
	cfg.Jobs = &onceward.Jobs{
		Workers: f.JobWorkers, Timeout: time.Duration(f.JobTimeout), MaxQueued: f.MaxQueued,
		Webhooks: onceward.Webhooks{URLs: f.WebhookURL, Secrets: secrets},
	}
	for _, pause := range f.WebhookRetries {
		cfg.Jobs.Webhooks.Retries = append(cfg.Jobs.Webhooks.Retries, time.Duration(pause))
	}
	return nil
}

// inFlagTerms rewords an error from the library, which names its Go fields.
func inFlagTerms(err error) error {
	return errors.New(strings.NewReplacer(
		"Jobs needs EncryptionKeys,", "--async needs --encryption-key-file (make a key with `onceward keygen`),",
		"Async needs Jobs", "an async route needs --async", "a Reconciler", "--reconciler-url",
		"Jobs.Workers", "--job-workers", "Webhooks.URLs", "--webhook-url", "Webhooks.Secrets", "--webhook-secret-file",
		"RateLimit.PerSecond", "--rate-limit", "RateLimit.Burst", "--rate-burst", "Jobs.MaxQueued", "--max-queued",
		"MaxBuffered", "--max-buffered", "MaxRequest", "--max-request", "MaxConcurrent", "--max-concurrent",
		"IgnoreCredentials", "--ignore-credential", "Credentials", "--credential", "KeyHeaders", "--key-header", "ScopeHeader", "--scope-header", "IgnoreFields", "--ignore-field",
		"OnUnknown", "--on-unknown", "Lease is", "--lease is", "TTL, UnknownTTL, Timeout and Grace", "--ttl, --unknown-ttl, --timeout and --grace",
	).Replace(err.Error()))
}

type logFlags struct {
	LogLevel  logLevel  `default:"info" help:"debug (every request), info, warn or error."`
	LogFormat logFormat `default:"text" help:"text or json."`
}

func (f logFlags) logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: slog.Level(f.LogLevel)}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
