package onceward_test

import (
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memory"
)

func TestBadConfigNamesItsField(t *testing.T) {
	key := []onceward.EncryptionKey{{1}}
	hooks := func(url, secret string) *onceward.Jobs {
		return &onceward.Jobs{Webhooks: onceward.Webhooks{URLs: []string{url}, Secrets: []string{secret}}}
	}
	for want, cfg := range map[string]onceward.Config{
		"Store is required":           {},
		"Lease is 1ns":                {Lease: 1},
		"MaxRequest is -1":            {MaxRequest: -1},
		"MaxBuffered must":            {MaxBuffered: 1 << 20},
		"KeyHeaders has":              {KeyHeaders: []string{"Key: "}},
		"Jobs needs EncryptionKeys":   {Jobs: &onceward.Jobs{}},
		"Webhooks.URLs":               {Jobs: hooks("localhost/hook", secrets[0]), EncryptionKeys: key},
		"Webhooks.Secrets":            {Jobs: hooks("http://localhost/hook", "whsec_c2hvcnQ="), EncryptionKeys: key},
		"TTL is -1s":                  {Policy: onceward.Policy{TTL: -time.Second}},
		"a success is always kept":    {Policy: onceward.Policy{ReleaseStatus: []int{200}}},
		"IgnoreFields":                {Policy: onceward.Policy{IgnoreFields: []string{"sent_at"}}},
		"use hold, ask or rerun":      {Policy: onceward.Policy{OnUnknown: "retry"}},
		"needs a Reconciler":          {Policy: onceward.Policy{OnUnknown: onceward.Ask}},
		"Transactional needs a store": {Policy: onceward.Policy{Transactional: true}},
		"Async needs Jobs":            {Policy: onceward.Policy{Async: true}},
	} {
		if want != "Store is required" {
			cfg.Store = memory.New()
		}
		if _, err := onceward.New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEncryptionKeysAsPeopleSaveThem(t *testing.T) {
	first, second := onceward.NewEncryptionKey(), onceward.NewEncryptionKey()
	keys, err := onceward.ParseEncryptionKeys("\uFEFF" + first + " \r\n\r\n# until March\r\n" + second)
	if err != nil || len(keys) != 2 || keys[0] == keys[1] {
		t.Errorf("got %d keys, %v", len(keys), err)
	}
	if _, err = onceward.ParseEncryptionKeys(first + "\n" + second[4:]); err == nil || !strings.Contains(err.Error(), "line 2") || strings.Contains(err.Error(), second[4:]) {
		t.Errorf("a short key gave %v", err)
	}
}
