package store

import (
	"bytes"
	"sync"
	"time"

	"github.com/pleat/pleat/internal/lru"
)

const memoryBytes = 64 << 20

// memoryBackend keeps records for the life of the process.
type memoryBackend struct {
	writing sync.Mutex
	records *lru.Cache[key, expiring]
}

type expiring struct {
	record  []byte
	expires time.Time
}

func newMemory() *memoryBackend {
	return &memoryBackend{records: lru.New[key, expiring](memoryBytes)}
}

func (m *memoryBackend) connect() error { return nil }
func (m *memoryBackend) close() error   { return nil }

func (m *memoryBackend) get(keys []key) ([][]byte, error) {
	records := make([][]byte, len(keys))
	for i, k := range keys {
		records[i] = m.live(k)
	}
	return records, nil
}

func (m *memoryBackend) swap(k key, old, record []byte, ttl time.Duration) ([]byte, error) {
	m.writing.Lock()
	defer m.writing.Unlock()
	if current := m.live(k); current != nil && !bytes.Equal(current, old) {
		return current, nil
	}
	m.put(k, record, ttl)
	return record, nil
}

func (m *memoryBackend) touch(k key, ttl time.Duration) error {
	m.writing.Lock()
	defer m.writing.Unlock()
	m.put(k, m.live(k), ttl)
	return nil
}

func (m *memoryBackend) live(k key) []byte {
	if e, ok := m.records.Get(k); ok && time.Now().Before(e.expires) {
		return e.record
	}
	return nil
}

func (m *memoryBackend) put(k key, record []byte, ttl time.Duration) {
	if record == nil {
		m.records.Remove(k)
		return
	}
	m.records.Add(k, expiring{record, time.Now().Add(ttl)}, len(record))
}
