package drain

import (
	"testing"
	"testing/synctest"
)

func TestADrainWaitsForTheOthersOfItsDisruptionUnlessTheyLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inStep, first, second := newBarrier(), new(drain), new(drain)
		inStep.reach(first, 1)
		inStep.reach(second, untainted)
		inStep.reach(&drain{disruption: "another"}, tainted)
		passed := make(chan int, 2)
		go func() {
			for _, progress := range []int{tainted, 1} {
				if inStep.await(t.Context(), first, progress) == nil {
					passed <- progress
				}
			}
		}()
		for want, step := range []func(){func() {}, func() { inStep.reach(second, tainted) }, func() { inStep.leave(second) }} {
			step()
			synctest.Wait()
			if len(passed) != want {
				t.Errorf("after %d steps of the second drain, the first has made %d", want, len(passed))
			}
		}
	})
}
