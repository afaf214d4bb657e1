package drain

import (
	"testing"
	"testing/synctest"
)

func TestADrainWaitsForTheOthersOfItsDisruptionUnlessTheyLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inStep := newBarrier()
		first, second := inStep.join("one"), inStep.join("one")
		first.reach(1)
		inStep.join("another").reach(tainted)
		passed := make(chan int, 2)
		go func() {
			for _, progress := range []int{tainted, 1} {
				if first.await(t.Context(), progress) == nil {
					passed <- progress
				}
			}
		}()
		for want, step := range []func(){func() {}, func() { second.reach(tainted) }, second.leave} {
			step()
			synctest.Wait()
			if len(passed) != want {
				t.Errorf("after %d steps of the second drain, the first has made %d", want, len(passed))
			}
		}
	})
}
