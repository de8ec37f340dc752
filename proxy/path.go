package proxy

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// climbs reports whether some server would take a decoded path to lead out of its base.
func climbs(path string) bool {
	if !strings.HasPrefix(path, "/") {
		return true
	}
	// Each server on the way may decode it again. No honest path has more layers than this.
	const mostLayers = 3
	for layer := 0; percentEscape.MatchString(path); layer++ {
		if layer == mostLayers {
			return true
		}
		path = percentEscape.ReplaceAllStringFunc(path, func(escape string) string {
			c, _ := url.PathUnescape(escape) // it is well formed
			return c
		})
	}
	return strings.Contains(path, "..") &&
		slices.Contains(strings.FieldsFunc(path, func(c rune) bool { return c == '/' || c == '\\' || c == ';' }), "..")
}

var percentEscape = regexp.MustCompile(`%[[:xdigit:]]{2}`)

// join appends an escaped path and a query to a base URL. A leading /v1 is
// dropped if the base has a version in it already.
func join(base *url.URL, path, query string) *url.URL {
	if rest, ok := strings.CutPrefix(path, "/v1"); ok && (rest == "" || rest[0] == '/') && versions(base.Path) > 0 {
		path = rest
	}
	u := &url.URL{Scheme: base.Scheme, Host: base.Host, RawPath: strings.TrimSuffix(base.EscapedPath(), "/") + path, RawQuery: query}
	u.Path, _ = url.PathUnescape(u.RawPath) // both halves come from parsed URLs
	if base.RawQuery != "" {
		u.RawQuery = strings.TrimSuffix(base.RawQuery+"&"+query, "&")
	}
	return u
}

// versions counts a path's segments such as v1 and v1beta.
func versions(path string) (n int) {
	for segment := range strings.SplitSeq(path, "/") {
		if len(segment) > 1 && segment[0] == 'v' && segment[1] >= '0' && segment[1] <= '9' {
			n++
		}
	}
	return n
}

// deployment returns the name that stands for the model in Azure's paths, or "".
func deployment(path string) string {
	_, rest, _ := strings.Cut(path, "/deployments/")
	name, _, _ := strings.Cut(rest, "/")
	return name
}
