package lru

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// held lists which of the keys 0 to 9 are in c.
func held(c *Cache[int, string]) (keys string) {
	for k := range 10 {
		if _, ok := c.Get(k); ok {
			keys += string(rune('0' + k))
		}
	}
	return keys
}

func TestCacheStaysWithinItsBound(t *testing.T) {
	const size = 100
	for name, tc := range map[string]struct {
		do   func(c *Cache[int, string])
		want string
	}{
		"the oldest goes first":        {func(c *Cache[int, string]) { c.Add(3, "", size) }, "123"},
		"a read counts as a use":       {func(c *Cache[int, string]) { c.Get(0); c.Add(3, "", size) }, "023"},
		"a large entry evicts several": {func(c *Cache[int, string]) { c.Add(3, "", size+1) }, "23"},
		"an empty entry has a cost":    {func(c *Cache[int, string]) { c.Add(3, "", 0) }, "123"},
		"replacing frees the old size": {func(c *Cache[int, string]) { c.Add(2, "", size) }, "012"},
		"removing frees the size":      {func(c *Cache[int, string]) { c.Remove(1); c.Add(3, "", size) }, "023"},
		"too large is not kept":        {func(c *Cache[int, string]) { c.Add(3, "", 1<<20) }, "012"},
		"too large leaves nothing old": {func(c *Cache[int, string]) { c.Add(1, "", 1<<20) }, "02"},
	} {
		t.Run(name, func(t *testing.T) {
			c := New[int, string](3 * (size + overhead))
			for k := range 3 {
				c.Add(k, "", size)
			}
			tc.do(c)
			if got := held(c); got != tc.want {
				t.Errorf("holds keys %q, want %q", got, tc.want)
			}
		})
	}
}

func TestConcurrentUseKeepsValuesWithTheirKeys(t *testing.T) {
	c := New[int, int](10 * overhead)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range 1000 {
				k := i % 20
				c.Add(k, -k, 0)
				if v, ok := c.Get(k); ok && v != -k {
					t.Errorf("Get(%d) = %d", k, v)
				}
				c.Remove(k - 5)
			}
		})
	}
	wg.Wait()
}

func TestAFadingCacheKeepsOnlyWhatIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewFading[string, int](1 << 20)
		c.Add("idle", 1, 10)
		c.Add("busy", 2, 10)
		for range 5 {
			time.Sleep(2 * time.Minute)
			if _, ok := c.Get("busy"); !ok {
				t.Fatal("an entry in use was dropped")
			}
		}
		if _, ok := c.Get("idle"); ok {
			t.Error("an idle entry was kept")
		}
		time.Sleep(5 * time.Minute)
		if _, ok := c.Get("busy"); ok || c.bytes != 0 {
			t.Errorf("%d bytes are still held", c.bytes)
		}
	})
}

func TestEntriesDoNotAgeWhileFadingIsOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewFadingWhile[string, int](1<<20, func() bool { return false })
		c.Add("idle", 1, 10)
		time.Sleep(time.Hour)
		if _, ok := c.Get("idle"); !ok {
			t.Error("the entry was dropped")
		}
	})
}
