package main

import "net/url"

// parseHTTPURL gives no error, which would quote a URL that may hold a secret.
func parseHTTPURL(text string) (u *url.URL, ok bool) {
	u, err := url.Parse(text)
	return u, err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// origin returns the part of u that is safe to show. Some gateways take their
// key in the path.
func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }
