package store

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// A key names a record in a backend. It reveals nothing of the fingerprint that it comes from.
type key [16]byte

// A backend keeps opaque, non-empty records until they expire. Its methods are safe for concurrent use, also
// with close, and give up by themselves after about backendTimeout. The guard keeps callers from waiting that long.
type backend interface {
	// connect makes the backend ready for use, repairing it if need be. It is called first and then every
	// second or so, never concurrently with itself, so it is cheap when all is well.
	connect() error
	// get returns the record under each key, nil where there is none.
	get(keys []key) ([][]byte, error)
	// swap stores record under k for ttl if there is none or there is old, and returns what is there
	// afterwards. A nil record deletes.
	swap(k key, old, record []byte, ttl time.Duration) ([]byte, error)
	// touch makes the record under k, if there is one, last for ttl from now.
	touch(k key, ttl time.Duration) error
	close() error
}

const backendTimeout = 2 * time.Second

// errUnusable marks an error from connect that waiting will not cure.
var errUnusable = errors.New("unusable store")

// schemes holds the backends that are named by a URL.
var schemes = map[string]func(location string) (backend, error){
	"redis":   newRedis,
	"rediss":  newRedis,
	"valkey":  newRedis,
	"valkeys": newRedis,
}

// urlLike also matches mistyped URLs, which would otherwise put a password in a file name.
var urlLike = regexp.MustCompile(`^[A-Za-z][\w+.-]+:(/|.*@)|://`)

// newBackend returns the backend for location, not yet connected. Errors never quote a URL.
func newBackend(location string, o Options) (backend, error) {
	switch {
	case location == "memory":
		return newMemory(), nil
	case location != "" && !urlLike.MatchString(location):
		return newSQLite(location, o)
	}
	scheme, _, _ := strings.Cut(location, "://")
	if open, ok := schemes[strings.ToLower(scheme)]; ok {
		return open(location)
	}
	return nil, errors.New(`store location must be "memory", a file path, or a redis:// or rediss:// URL`)
}
