// Package quota shares a bounded resource among tenants.
package quota

import "sync"

// A Tenant is whoever a share is counted against.
type Tenant = [32]byte

// Limits bound what all tenants hold together, and what each one does.
type Limits struct{ Total, PerTenant int64 }

// A Quota counts what is held. The zero value is ready to use.
type Quota struct {
	mu    sync.Mutex
	total int64
	held  map[Tenant]int64
}

// Take takes n units unless that passes a limit. So that no single need is too
// large, a limit does not apply while nothing is held against it.
func (q *Quota) Take(t Tenant, n int64, l Limits) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	held := q.held[t]
	if q.total > 0 && q.total+n > l.Total || held > 0 && held+n > l.PerTenant {
		return false
	}
	if q.held == nil {
		q.held = map[Tenant]int64{}
	}
	q.total, q.held[t] = q.total+n, held+n
	return true
}

// Give returns units that were taken.
func (q *Quota) Give(t Tenant, n int64) {
	if n == 0 {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.total -= n
	if q.held[t] -= n; q.held[t] == 0 {
		delete(q.held, t)
	}
}
