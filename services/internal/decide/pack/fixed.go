package pack

import (
	"math"
	"math/bits"
)

// fixed is a number with 32 binary places. Floats would round differently on
// different processors, and a plan must replay anywhere.
type fixed int64

const (
	one fixed = 1 << 32
	// noise is the size below which a difference is taken for a rounding error.
	noise = one >> 16
	// huge is where results saturate, leaving room to add many of them.
	huge = math.MaxInt64 >> 8
)

func whole[T int | int64](n T) fixed { return fixed(min(int64(n), huge>>32)) * one }

func (a fixed) times(b fixed) fixed {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	hi -= uint64(a>>63&b) + uint64(b>>63&a) // from the unsigned product to the signed one
	return fixed(hi<<32 | lo>>32)
}

// over divides by a positive number.
func (a fixed) over(b fixed) fixed {
	if a < 0 {
		return -(-a).over(b)
	}
	return fixed(scale(int64(a), int64(one), int64(b)))
}

// scale returns a × b ÷ c, for numbers that are not negative.
func scale(a, b, c int64) int64 {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	if hi >= uint64(c) {
		return huge
	}
	quotient, _ := bits.Div64(hi, lo, uint64(c))
	return int64(min(quotient, huge))
}

// product is scale without the division.
func product(a, b int64) int64 {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	if hi > 0 {
		return huge
	}
	return int64(min(lo, huge))
}
