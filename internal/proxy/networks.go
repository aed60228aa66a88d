package proxy

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Networks are the addresses of proxies whose headers are believed.
type Networks []netip.Prefix

// PrivateNetworks are the loopback and private ranges.
var PrivateNetworks = Networks{
	netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128"), netip.MustParsePrefix("10.0.0.0/8"),
	netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"), netip.MustParsePrefix("fc00::/7"),
}

func (n Networks) contains(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	return slices.ContainsFunc(n, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func peer(r *http.Request) netip.Addr {
	addr, _ := netip.ParseAddrPort(r.RemoteAddr) // the zero address is in no network
	return addr.Addr()
}

// Trusts reports whether a request came straight from a trusted proxy.
func (n Networks) Trusts(r *http.Request) bool { return n.contains(peer(r)) }

// Client returns the nearest address on a request's way that is not a trusted proxy's.
func (n Networks) Client(r *http.Request) string {
	addr := peer(r)
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header["X-Forwarded-For"], ","), ",")) {
		earlier, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil || !n.contains(addr) {
			break
		}
		addr = earlier
	}
	return addr.String()
}

// Identity reads the caller from a header that a trusted proxy has set. From
// anyone else, the header identifies nobody.
func (n Networks) Identity(header string) func(*http.Request) (string, error) {
	return func(r *http.Request) (string, error) {
		if !n.Trusts(r) {
			return "", nil
		}
		return strings.Join(r.Header.Values(header), "\n"), nil
	}
}
