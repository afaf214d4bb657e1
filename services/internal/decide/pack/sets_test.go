package pack

import (
	"math/rand/v2"
	"testing"
)

func TestTheIndexFindsExactlyTheItemsThatDoNotFit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	draw := func(least int64) []int64 {
		return []int64{least + random.Int64N(2), least + random.Int64N(9), least + random.Int64N(1000)}
	}
	for _, count := range []int{1, 63, 64, 65, batchSize} {
		items := make([]Item, count)
		for i := range items {
			items[i].Size = draw(0)
		}
		index := indexSizes(items, 3)
		for range 200 {
			room := draw(random.Int64N(3) - 1)
			larger := index.largerThan(room)
			for i, item := range items {
				if want := fitting(item.Size, room, 1) == 0; larger.has(i) != want {
					t.Fatalf("item %d of %d, of size %v, is too large for %v: got %t", i, count, item.Size, room, !want)
				}
			}
		}
	}
}
