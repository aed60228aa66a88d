package credentials

import (
	"slices"
	"strings"
)

// commonHeaders are judged once, and not for each request.
var commonHeaders = []string{
	"Accept", "Accept-Encoding", "Accept-Language", "Authorization", "Connection", "Content-Length", "Content-Type",
	"Idempotency-Key", "Origin", "Prefer", "Referer", "Traceparent", "User-Agent", "X-Api-Key", "X-Forwarded-For",
	"X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip", "X-Request-Id",
}

// identityHeaders are set by gateways that have authenticated the caller, or
// choose the account on whose behalf it acts.
var identityHeaders = newPatterns(
	"x-forwarded-user", "x-forwarded-email", "x-forwarded-preferred-username", "x-forwarded-client-cert",
	"x-forwarded-tls-client-cert", "x-auth", "x-auth-request-user", "x-auth-request-email",
	"x-auth-request-preferred-username", "x-auth-user*", "x-auth-email", "x-authenticated-*", "remote-user",
	"remote-email", "x-remote-user", "x-webauth-user", "x-user", "x-user-id", "x-userid", "x-user-email",
	"x-username", "x-userinfo", "x-consumer-*", "x-credential-identifier", "x-amzn-oidc-identity",
	"x-goog-authenticated-user-*", "x-endpoint-api-userinfo", "x-apigateway-api-userinfo",
	"x-ms-client-principal*", "cf-access-authenticated-user-email", "cf-access-client-id", "tailscale-user-login",
	"x-authentik-uid", "x-authentik-username", "x-pomerium-claim-*", "x-hasura-user-id", "x-jwt-payload",
	"client-cert", "x-client-cert", "x-ssl-client-*", "ssl-client-*", "x-amzn-mtls-clientcert*",
	"x-client-id", "x-tenant", "x-tenant-id", "x-account-id", "x-customer-id", "x-org-id", "x-organization-id",
	"stripe-account",
)

// secretEndings are the last word of a header that holds a secret.
var secretEndings = []string{"authorization", "cookie", "apikey", "key", "token", "authtoken", "accesstoken", "secret", "password", "session", "session-id", "jwt"}

// notSecrets mark headers that end like secrets and change from try to try.
var notSecrets = []string{"idempotency", "csrf", "xsrf", "captcha", "turnstile", "verification-token", "sec-websocket", "aws-waf"}

// plain spells a header's name one way. Many servers read _ and - alike.
func plain(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

func isCredentialHeader(name string) bool {
	return identityHeaders.match(plain(name)) || IsSecretHeader(name)
}

// IsSecretHeader reports whether a header's name says that it holds a secret.
func IsSecretHeader(name string) bool {
	name = plain(name)
	endsIn := func(ending string) bool {
		rest, ok := strings.CutSuffix(name, ending)
		return ok && (rest == "" || strings.HasSuffix(rest, "-"))
	}
	return slices.ContainsFunc(secretEndings, endsIn) &&
		!slices.ContainsFunc(notSecrets, func(mark string) bool { return strings.Contains(name, mark) })
}

// anonymousCookies belong to analytics, bot checks and load balancers, which
// rewrite them between one try and the next.
var anonymousCookies = newPatterns(
	"_ga", "_ga_*", "_gid", "_gat*", "_gac_*", "_gcl_*", "__utm*", "_fbp", "_fbc", "_hj*", "_clck", "_clsk", "_uetsid",
	"_uetvid", "_pk_*", "_ttp", "_dd_s", "ajs_anonymous_id", "amp_*", "mp_*", "ph_phc_*", "__hstc", "__hssc", "__hssrc",
	"hubspotutk", "ai_user", "ai_session", "optanonconsent", "__stripe_mid", "__stripe_sid",
	"__cf_bm", "cf_clearance", "_cfuvid", "__cfruid", "_abck", "ak_bmsc", "bm_sv", "bm_sz", "bm_mi", "datadome", "_px*",
	"aws-waf-token", "incap_ses_*", "visid_incap_*", "_grecaptcha",
	"__cflb", "awsalb", "awsalbcors", "awsalbtg", "awsalbtgcors", "awsalbapp-*", "awselb", "awselbcors", "gclb",
	"arraffinity", "arraffinitysamesite", "applicationgatewayaffinity*", "bigipserver*", "ingresscookie", "serverid",
)

func isSessionCookie(name string) bool {
	return !anonymousCookies.match(strings.TrimPrefix(name, "cookie:"))
}
