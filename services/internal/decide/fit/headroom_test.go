package fit

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestTheRoomIndexPassesOverNoNodeWithRoom(t *testing.T) {
	amount := rapid.Int64Range(-1, 9)
	rapid.Check(t, func(t *rapid.T) {
		nodes := make([]*Node, rapid.IntRange(1, 3*blockSize).Draw(t, "nodes"))
		for at := range nodes {
			nodes[at] = &Node{cpu: 9, memory: 9, free: []int64{podsDim: 1, cpuDim: amount.Draw(t, "cpu"), memoryDim: amount.Draw(t, "memory")}}
		}
		var index RoomIndex
		index.Reset(len(nodes), func(at int) *Node { return nodes[at] })
		for range 50 {
			c := &PodClass{model: &model{cpu: max(amount.Draw(t, "cpu"), 0), memory: max(amount.Draw(t, "memory"), 0)}}
			from := rapid.IntRange(0, len(nodes)).Draw(t, "from")
			want := len(nodes)
			hasRoom := func(n *Node) bool {
				return !n.closed && c.cpu <= max(n.free[cpuDim], 0) && c.memory <= max(n.free[memoryDim], 0)
			}
			if at := slices.IndexFunc(nodes[from:], hasRoom); at >= 0 {
				want = from + at
			}
			if got := index.NextWithRoom(c, from, len(nodes)); got != want {
				t.Fatalf("the next node with room is %d, not %d", want, got)
			}
			if want < len(nodes) {
				n := nodes[want]
				n.free[cpuDim], n.free[memoryDim], n.closed = n.free[cpuDim]-c.cpu, n.free[memoryDim]-c.memory, c.cpu == 0
				index.Visited(want)
				index.Settle()
			}
		}
	})
}
