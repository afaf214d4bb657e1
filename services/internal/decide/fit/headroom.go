package fit

import "slices"

// headroom is the CPU and memory that a node has free and has in all, or the most of each among some nodes.
type headroom struct{ freeCPU, freeMemory, cpu, memory int64 }

// noHeadroom is that of a closed node. It is too small for every class.
var noHeadroom = headroom{-1, -1, 1, 1}

func (n *Node) headroom() headroom {
	if n.closed {
		return noHeadroom
	}
	return headroom{max(n.free[cpuDim], 0), max(n.free[memoryDim], 0), n.cpu, n.memory}
}

func (h *headroom) tooSmallFor(c *PodClass) bool { return c.cpu > h.freeCPU || c.memory > h.freeMemory }

// leftAfter returns the thousandths that a pod would leave of the scarcer resource. If that is negative, less headroom never gives more.
func (h *headroom) leftAfter(c *PodClass) int64 {
	return min((h.freeCPU-c.cpu)*1000/h.cpu, (h.freeMemory-c.memory)*1000/h.memory)
}

// blockSize is how many nodes a search can pass over in one step.
const blockSize = 64

// RoomIndex is a list of nodes in which a search passes over those with too little CPU or memory, without visiting them.
// It notes how much each has, and holds for as long as none gets back room that it lacked at the last Reset or Settle.
type RoomIndex struct {
	nodes []*Node
	// noted is by node, and most by block.
	noted, most []headroom
	// filled are the positions of the nodes that may have less than is noted.
	filled []int
}

// Reset notes so many nodes, in place of any earlier ones.
func (x *RoomIndex) Reset(count int, node func(at int) *Node) {
	x.nodes, x.noted, x.most, x.filled = slices.Grow(x.nodes[:0], count), slices.Grow(x.noted[:0], count), x.most[:0], x.filled[:0]
	for at := range count {
		n := node(at)
		x.nodes, x.noted = append(x.nodes, n), append(x.noted, n.headroom())
	}
	for block := range slices.Chunk(x.noted, blockSize) {
		x.most = append(x.most, mostOf(block))
	}
}

func mostOf(block []headroom) headroom {
	most := noHeadroom
	for _, h := range block {
		most = headroom{max(most.freeCPU, h.freeCPU), max(most.freeMemory, h.freeMemory), max(most.cpu, h.cpu), max(most.memory, h.memory)}
	}
	return most
}

// NextWithRoom returns the first position, from one up to an end, whose node may have room for a pod. If none has, it returns the end.
func (x *RoomIndex) NextWithRoom(c *PodClass, at, end int) int {
	return x.next(at, end, func(h *headroom) bool { return h.tooSmallFor(c) })
}

// next passes over the nodes that are ruled out. What rules out a headroom must rule out every smaller one.
func (x *RoomIndex) next(at, end int, ruledOut func(*headroom) bool) int {
	for at < end {
		switch {
		case at%blockSize == 0 && ruledOut(&x.most[at/blockSize]):
			at += blockSize
		case ruledOut(&x.noted[at]):
			at++
		default:
			return at
		}
	}
	return end
}

// Visited is told of a node that a search has tried, and may have filled.
func (x *RoomIndex) Visited(at int) {
	if x.nodes[at].headroom() != x.noted[at] {
		x.filled = append(x.filled, at)
	}
}

// Settle notes what the visited nodes have now. Nothing done to them so far may be undone while the index is in use.
func (x *RoomIndex) Settle() {
	for _, at := range x.filled {
		if now := x.nodes[at].headroom(); now != x.noted[at] {
			start := at - at%blockSize
			x.noted[at] = now
			x.most[at/blockSize] = mostOf(x.noted[start:min(start+blockSize, len(x.noted))])
		}
	}
	x.filled = x.filled[:0]
}
