package onceward

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"strings"

	"github.com/onceward/onceward/internal/engine"
)

// A scope names a key space, and is part of the stored format. It is one of
//
//	TENANT                   for requests; usually empty
//	TENANT@IDENTITY          for requests by a verified caller
//	SCOPE#hopN               for a request that follows a redirect
//	do:NAME/TENANT           for Do
//	step:SERIES-NAME/SCOPE   for a step of the operation with this scope and key
//	webhook:RECEIVER         for deliveries
//
// The parts are escaped, so no caller can name another's scope.

func requestScope(tenant, identity string) string {
	scope := url.QueryEscape(tenant)
	if identity != "" {
		scope += "@" + (&url.URL{Path: identity}).EscapedPath()
	}
	return shortScope(scope)
}

func callScope(op Op) string {
	return shortScope("do:" + url.QueryEscape(op.Name) + "/" + url.QueryEscape(op.Scope))
}

// stepScope has the parent's series, which keeps its steps from a later use of its key.
func stepScope(parent *engine.Record, name string) string {
	return shortScope(fmt.Sprintf("step:%x-%s/%s", parent.Series, url.QueryEscape(name), parent.Scope))
}

const cutMark = "#cut"

// shortScope bounds a scope and keeps it distinct.
func shortScope(scope string) string {
	const longest = 900
	if len(scope) <= longest {
		return scope
	}
	return scope[:longest] + cutMark + digest(scope)
}

// parseScope returns a scope's tenant and identity as the application knows them.
func parseScope(scope string) (tenant, identity string) {
	if strings.HasPrefix(scope, deliveryScope) {
		return "", ""
	}
	for strings.HasPrefix(scope, "step:") || strings.HasPrefix(scope, "do:") {
		_, scope, _ = strings.Cut(scope, "/")
	}
	scope, _, _ = strings.Cut(scope, "#")
	tenant, identity, _ = strings.Cut(scope, "@")
	tenant, _ = url.QueryUnescape(tenant) // only a scope that was cut can fail
	identity, _ = url.PathUnescape(identity)
	return tenant, identity
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
