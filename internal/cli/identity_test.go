package cli

import (
	"net/http"
	"net/netip"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/onceward/onceward"
)

func TestWhomTheFileTrusts(t *testing.T) {
	for yaml, want := range map[string]bool{
		"": true, "trusted_proxy: [10.0.0.0/8]": true, "trusted_proxy: none": false, "trusted_proxy: []": false,
	} {
		var c proxyCommand
		line, err := kong.Must(&c).Parse([]string{"--config", writeFile(t, "onceward.yaml", yaml)})
		must(t, err)
		_, err = c.load(line)
		must(t, err)
		if got := c.Identity.trusted().Trusts(&http.Request{RemoteAddr: "10.0.0.1:1"}); got != want {
			t.Errorf("with %q, a private address is trusted: %v", yaml, got)
		}
	}
}

func TestASecretIdentityIsDigested(t *testing.T) {
	for _, c := range []struct{ header, value, want string }{
		{"X-User", "abc", "abc"},
		{"X-Api-Key", "abc", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
		{"X-Api-Key", "", ""},
	} {
		var cfg onceward.Config
		must(t, identityFlags{IdentityHeader: c.header, TrustedProxy: []network{{netip.MustParsePrefix("10.0.0.0/8")}}}.apply(&cfg))
		got, err := cfg.Identity(&http.Request{RemoteAddr: "10.0.0.1:1", Header: http.Header{c.header: {c.value}}})
		if err != nil || got != c.want {
			t.Errorf("%s: got %q and %v, want %q", c.header, got, err, c.want)
		}
	}
}
