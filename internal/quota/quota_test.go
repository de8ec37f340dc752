package quota

import (
	"sync"
	"sync/atomic"
	"testing"
)

func TestTakeKeepsToBothLimits(t *testing.T) {
	var q Quota
	for i, step := range []struct {
		tenant byte
		n      int64 // negative to give back
		taken  bool
	}{
		{'a', 4, true},
		{'a', 3, false}, // past its share
		{'a', 2, true},
		{'b', 5, false}, // past the total
		{'b', 4, true},
		{'a', -6, true},
		{'b', -3, true},
		{'c', 9, true}, // more than a share, but it holds nothing else
		{'b', -1, true},
		{'c', -9, true},
		{'d', 50, true}, // more than the total, but nobody holds anything
		{'e', 1, false},
	} {
		if step.n < 0 {
			q.Give(Tenant{step.tenant}, -step.n)
		} else if taken := q.Take(Tenant{step.tenant}, step.n, Limits{Total: 10, PerTenant: 6}); taken != step.taken {
			t.Fatalf("step %d: taking %d for %c gave %v", i, step.n, step.tenant, taken)
		}
	}
}

func TestGivingNothingToAnUnusedQuotaLeavesItEmpty(t *testing.T) {
	var q Quota
	if q.Give(Tenant{}, 0); len(q.held) != 0 {
		t.Errorf("holds %v", q.held)
	}
}

func TestConcurrentTakersStayWithinTheTotalAndAreForgotten(t *testing.T) {
	var q Quota
	var inside atomic.Int64
	var takers sync.WaitGroup
	for i := range byte(16) {
		takers.Go(func() {
			for range 500 {
				if q.Take(Tenant{i % 4}, 1, Limits{Total: 1, PerTenant: 1}) {
					if n := inside.Add(1); n > 1 {
						t.Errorf("%d hold the one unit", n)
					}
					inside.Add(-1)
					q.Give(Tenant{i % 4}, 1)
				}
			}
		})
	}
	if takers.Wait(); q.total != 0 || len(q.held) != 0 {
		t.Errorf("%d units and %d tenants are left", q.total, len(q.held))
	}
}
