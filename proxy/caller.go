package proxy

import (
	"crypto/sha256"
	"encoding/binary"
	"net/http"
	"slices"
	"strings"
	"time"
)

// A caller is who sent a request, as hashes.
type caller struct {
	credential [32]byte
	// tenant owns what is stored and learnt. It is the credential, unless a
	// trusted gateway names another.
	tenant [32]byte
}

// credentialEndings are how the names of credentials end, in headers and
// queries, for providers and the gateways in front of them.
var credentialEndings = []string{
	"authorization", "api-key", "api_key", "apikey", "-auth", "auth-token", "access-token", "access_token", "subscription-key", "virtual-key",
}

func isCredential(name string) bool {
	return strings.EqualFold(name, "key") || slices.ContainsFunc(credentialEndings, func(ending string) bool {
		return len(name) >= len(ending) && strings.EqualFold(name[len(name)-len(ending):], ending)
	})
}

func identify(r *http.Request) caller {
	found := make([]string, 0, 4)
	collect := func(fields map[string][]string) {
		for name, values := range fields {
			if isCredential(name) {
				found = append(found, values...)
			}
		}
	}
	if collect(r.Header); r.URL.RawQuery != "" {
		collect(r.URL.Query())
	}
	slices.Sort(found)
	credential := hashOf([32]byte{}, found...)
	return caller{credential, credential}
}

func (c *caller) belongTo(h http.Header, tenantHeader string) {
	if name := h.Get(tenantHeader); name != "" {
		c.tenant = hashOf([32]byte{1}, name)
	}
}

func (c *caller) memoOwner() uint64 { return binary.LittleEndian.Uint64(c.credential[:]) }

func hashOf(parent [32]byte, fields ...string) [32]byte {
	b := append(make([]byte, 0, 512), parent[:]...)
	for _, field := range fields {
		b = append(binary.AppendUvarint(b, uint64(len(field))), field...)
	}
	return sha256.Sum256(b)
}

// acceptanceLife is how long an upstream's answer vouches for a credential.
const acceptanceLife = time.Hour

func (x *exchange) acceptanceKey() [32]byte {
	return hashOf(x.caller.credential, x.out.URL.Host, x.endpoint.Base)
}

func (x *exchange) markAccepted() { x.accepted.Add(x.acceptanceKey(), time.Now().Unix(), 0) }

func (x *exchange) wasAccepted() bool {
	at, ok := x.accepted.Get(x.acceptanceKey())
	return ok && time.Since(time.Unix(at, 0)) < acceptanceLife
}
