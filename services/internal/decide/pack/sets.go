package pack

import "slices"

// itemSet has a bit for each item of a batch. Unlike an array, a struct is passed in registers.
type itemSet struct{ low, high uint64 }

// setOf relies on shifts of 64 bits or more giving 0.
func setOf(item int) itemSet { return itemSet{1 << uint(item), 1 << uint(item-64)} }

func (s itemSet) has(item int) bool { return (s.low>>uint(item)|s.high>>uint(item-64))&1 == 1 }

func (s itemSet) union(o itemSet) itemSet { return itemSet{s.low | o.low, s.high | o.high} }

// sizeIndex finds the items that a room is too small for, without trying each. It is by dimension.
type sizeIndex []struct {
	// amounts are those that the items have, ascending, and atLeast the items that have so much or more.
	amounts []int64
	atLeast []itemSet
}

func indexSizes(items []Item, dims int) sizeIndex {
	index := make(sizeIndex, dims)
	for d := range index {
		amounts := make([]int64, len(items))
		for i, item := range items {
			amounts[i] = item.Size[d]
		}
		slices.Sort(amounts)
		amounts = slices.Compact(amounts)
		atLeast := make([]itemSet, len(amounts)+1)
		for i, item := range items {
			at, _ := slices.BinarySearch(amounts, item.Size[d])
			atLeast[at] = atLeast[at].union(setOf(i))
		}
		for at := range slices.Backward(amounts) {
			atLeast[at] = atLeast[at].union(atLeast[at+1])
		}
		index[d].amounts, index[d].atLeast = amounts, atLeast
	}
	return index
}

func (index sizeIndex) largerThan(room []int64) (larger itemSet) {
	for d := range index {
		if amounts := index[d].amounts; room[d] < amounts[len(amounts)-1] {
			at, _ := slices.BinarySearch(amounts, room[d]+1)
			larger = larger.union(index[d].atLeast[at])
		}
	}
	return larger
}
