package store

import (
	"strings"
	"testing"

	"github.com/rs/zerolog"
)

func TestRedisMayStartLateAndRestart(t *testing.T) {
	server := startRedis(t)
	server.kill()
	var log logBuffer
	o := Options{Log: zerolog.New(&log)}
	s := storeOver(t, backendAt(t, strings.Replace(server.url(), "redis", "valkey", 1), o), testPatience, o)
	for round := range 2 {
		wantSwap(t, s, round, "", "v", "v")
		if s.healthy() {
			t.Error("the store is healthy without its server")
		}
		server.start()
		eventually(t, "the entry is written back", func() bool {
			wantValue(t, s, round, "v")
			return stored(s.guard.backend, round) == "v"
		})
		server.kill()
	}
	if log.count("recovered") != 2 || log.count(redisPassword) > 0 {
		t.Errorf("want two recoveries and no password in the log:\n%s", &log.buf)
	}
}

func TestRedisThatRefusesWritesServesReads(t *testing.T) {
	for setting, values := range map[string][2]string{"maxmemory": {"1", "0"}, "min-replicas-to-write": {"1", "0"}} {
		t.Run(setting, func(t *testing.T) {
			server := startRedis(t)
			swap(healthyStore(t, server.url(), Options{}), "old", "", "v")
			s := healthyStore(t, server.url(), Options{})
			server.do("CONFIG", "SET", setting, values[0])
			wantSwap(t, s, "new", "", "v", "v")
			wantValue(t, s, "old", "v")
			if s.healthy() {
				t.Error("the store is healthy though writes fail")
			}
			server.do("CONFIG", "SET", setting, values[1])
			eventually(t, "the store recovers", s.healthy)
		})
	}
}

func TestStalledRedisIsSkipped(t *testing.T) {
	server := startRedis(t)
	s := storeOver(t, backendAt(t, server.url(), Options{}), patience, Options{})
	eventually(t, "the store is healthy", s.healthy)
	server.do("CLIENT", "PAUSE", 1000)
	if _, complete := s.Get(t.Context(), []Fingerprint{fingerprint("k")}); complete {
		t.Error("Get waited for the stalled server")
	}
	eventually(t, "the store recovers", s.healthy)
}
