package service

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestEveryClusterHasOneOwnerAndSharesDifferByOneAtMost(t *testing.T) {
	name := rapid.StringMatching(`[a-z]{1,4}`)
	rapid.Check(t, func(t *rapid.T) {
		clusters := rapid.SliceOfDistinct(name, rapid.ID).Draw(t, "clusters")
		members := rapid.SliceOfNDistinct(name, 1, 7, rapid.ID).Draw(t, "members")
		var owned []string
		var sizes []int
		for _, member := range members {
			own := share(clusters, members, member)
			owned, sizes = append(owned, own...), append(sizes, len(own))
		}
		if !slices.Equal(slices.Sorted(slices.Values(owned)), slices.Sorted(slices.Values(clusters))) || slices.Max(sizes)-slices.Min(sizes) > 1 {
			t.Fatalf("shares of %v own %v", sizes, owned)
		}
	})
}
