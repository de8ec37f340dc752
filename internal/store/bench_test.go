package store

import (
	"strings"
	"testing"
)

func BenchmarkStore(b *testing.B) {
	value := strings.Repeat("x", 4<<10)
	for _, kind := range kinds {
		b.Run(kind.name, func(b *testing.B) {
			s := storeOver(b, kind.start(b)(), testPatience, Options{})
			eventually(b, "the store is healthy", s.healthy)
			const entries = 2000
			var present, absent []Fingerprint
			for i := range entries {
				swap(s, i, "", value)
				present = append(present, fingerprint(i))
			}
			for i := range 4 * entries {
				absent = append(absent, fingerprint(-1-i))
			}
			read := func(fps []Fingerprint, n int) func(*testing.B) {
				return func(b *testing.B) {
					b.ReportAllocs()
					for i := 0; b.Loop(); i = (i + n) % len(fps) {
						if _, complete := s.Get(b.Context(), fps[i:i+n]); !complete {
							b.Fatal("the backend was not asked")
						}
					}
				}
			}
			b.Run("absent=1", read(absent, 1))
			b.Run("absent=4", read(absent, 4))
			b.Run("absent=2000", read(absent, 2000))
			b.Run("present=1", read(present, 1))
			b.Run("swap", func(b *testing.B) {
				b.ReportAllocs()
				for i := entries; b.Loop(); i++ {
					swap(s, i, "", value)
				}
			})
		})
	}
}
