package proxy

import (
	"net/http"
	"testing"
)

func TestClientIsTheNearestUntrustedAddress(t *testing.T) {
	for _, c := range []struct {
		peer      string
		forwarded []string
		want      string
	}{
		{"192.0.2.1:1", nil, "192.0.2.1"},
		{"192.0.2.1:1", []string{"192.0.2.2"}, "192.0.2.1"},
		{"10.0.0.1:1", nil, "10.0.0.1"},
		{"10.0.0.1:1", []string{"192.0.2.3, 192.0.2.2", "10.0.0.2"}, "192.0.2.2"},
		{"[::ffff:10.0.0.1]:1", []string{"2001:db8::1"}, "2001:db8::1"},
		{"10.0.0.1:1", []string{"192.0.2.2, unknown"}, "10.0.0.1"},
	} {
		r := &http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": c.forwarded}}
		if got := PrivateNetworks.Client(r); got != c.want {
			t.Errorf("%q from %s gives %s, want %s", c.forwarded, c.peer, got, c.want)
		}
	}
}
