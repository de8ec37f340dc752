package store

import (
	"context"
	"encoding/hex"
	"errors"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// redisPrefix carries the layout's version, so that releases with different layouts can share a server.
const redisPrefix = "pleat:1:"

// swapScript answers 1 if it wrote, and otherwise the record that stays.
var swapScript = redis.NewScript(`
local current = redis.call('GET', KEYS[1])
if current and current ~= ARGV[1] then return current end
if ARGV[2] == '' then
	redis.call('DEL', KEYS[1])
else
	redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
end
return 1`)

// The client would print every failed dial to standard error. The guard reports failures, once.
var silenceRedis = sync.OnceFunc(logging.Disable)

// redisBackend keeps records in Redis or Valkey.
type redisBackend struct {
	options redis.Options
	client  atomic.Pointer[redis.Client]

	ctx       context.Context // ends at close
	cancel    context.CancelFunc
	replacing sync.Mutex // orders close with the replacement of client
}

func newRedis(location string) (backend, error) {
	// The parsers' own errors quote the URL, password and all.
	malformed := errors.New("malformed Redis URL: want redis://[user:password@]host[:port][/db][?option=value], " +
		"with special characters in the password percent-encoded")
	u, err := url.Parse(location)
	if err != nil || u.Hostname() == "" || u.Fragment != "" {
		return nil, malformed
	}
	u.Scheme = strings.Replace(u.Scheme, "valkey", "redis", 1)
	o, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, malformed
	}
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout, o.PoolTimeout = backendTimeout, backendTimeout, backendTimeout, backendTimeout
	o.DialerRetries = 1
	// One immediate retry covers a pooled connection that the server has dropped. Every command is safe to repeat.
	o.MaxRetries, o.MinRetryBackoff, o.MaxRetryBackoff = 1, -1, -1
	// These save round trips on each new connection.
	o.Protocol, o.DisableIdentity = 2, true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}

	silenceRedis()
	r := &redisBackend{options: *o}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.client.Store(r.newClient())
	return r, nil
}

func (r *redisBackend) newClient() *redis.Client {
	options := r.options
	return redis.NewClient(&options)
}

// connect starts afresh after a failure, as the old pool may be full of dead connections or backing off.
func (r *redisBackend) connect() error {
	err := r.client.Load().Ping(r.ctx).Err()
	if err != nil {
		r.replaceClient()
	}
	return err
}

func (r *redisBackend) replaceClient() {
	r.replacing.Lock()
	defer r.replacing.Unlock()
	if r.ctx.Err() == nil {
		_ = r.client.Swap(r.newClient()).Close() // Its connections are already given up for lost.
	}
}

func (r *redisBackend) close() error {
	r.replacing.Lock()
	defer r.replacing.Unlock()
	r.cancel()
	return r.client.Load().Close()
}

func (r *redisBackend) get(keys []key) ([][]byte, error) {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = redisKey(k)
	}
	replies, err := r.client.Load().MGet(r.ctx, names...).Result()
	if err != nil {
		return nil, err
	}
	if len(replies) != len(keys) {
		return nil, errors.New("MGET answered for a different number of keys")
	}
	records := make([][]byte, len(keys))
	for i, reply := range replies {
		if record, ok := reply.(string); ok {
			records[i] = []byte(record)
		}
	}
	return records, nil
}

func (r *redisBackend) swap(k key, old, record []byte, ttl time.Duration) ([]byte, error) {
	reply, err := swapScript.Run(r.ctx, r.client.Load(), []string{redisKey(k)}, old, record, ttl.Milliseconds()).Result()
	if err != nil {
		return nil, err
	}
	if current, ok := reply.(string); ok {
		return []byte(current), nil
	}
	return record, nil
}

func (r *redisBackend) touch(k key, ttl time.Duration) error {
	return r.client.Load().PExpire(r.ctx, redisKey(k), ttl).Err()
}

func redisKey(k key) string { return redisPrefix + hex.EncodeToString(k[:]) }
