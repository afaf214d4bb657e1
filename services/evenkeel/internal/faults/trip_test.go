package faults_test

import (
	"maps"
	"testing"
	"testing/synctest"
	"time"
)

func TestAMessagesDiceDoNotDependOnTheOthersOfItsInstant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throws := func(seed uint64, messages ...string) map[uint64]string {
			r, thrown := newRoute(newDice(seed, 0)), map[uint64]string{}
			for _, message := range messages {
				thrown[r.begin(message).dice.seed()] = message
			}
			return thrown
		}
		first := throws(1, "get", "get", "put")
		if len(first) != 3 {
			t.Errorf("two messages share their dice: %v", first)
		}
		if reordered := throws(1, "put", "get", "get"); !maps.Equal(first, reordered) {
			t.Errorf("got %v in one order, and %v in another", first, reordered)
		}
		if maps.Equal(first, throws(2, "get", "get", "put")) {
			t.Error("another seed has the same dice")
		}
		time.Sleep(time.Nanosecond)
		if maps.Equal(first, throws(1, "get", "get", "put")) {
			t.Error("another instant has the same dice")
		}
	})
}
