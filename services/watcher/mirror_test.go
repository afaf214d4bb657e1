package watcher

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

func converted(name, app, node string) kube.Converted {
	pods := kube.Kinds[slices.IndexFunc(kube.Kinds, func(k kube.Kind) bool { return k.Name == "Pod" })]
	return pods.Convert(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": app}}, Spec: corev1.PodSpec{NodeName: node},
	})
}

func TestFoldingTheChangesGivesTheClusterWhereverTheyAreCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMirror()
		store, folded, truth := m.newStore(), state.New(), map[string]kube.Converted{}
		m.takeAll()
		names := rapid.SampledFrom([]string{"a", "b", "c", "d"})
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				name := names.Draw(t, "pod")
				truth[name] = converted(name, names.Draw(t, "app"), rapid.SampledFrom([]string{"", "node"}).Draw(t, "node"))
				store.put(name, truth[name])
			},
			"delete": func(t *rapid.T) {
				name := names.Draw(t, "pod")
				delete(truth, name)
				store.put(name, kube.Converted{})
			},
			"relist": func(t *rapid.T) {
				delete(truth, names.Draw(t, "missed"))
				store.replace(truth)
			},
			"publish": func(t *rapid.T) {
				facts, _ := m.takeChanges()
				for part := range slices.Chunk(facts, rapid.IntRange(1, 4).Draw(t, "size")) {
					var batch events.Changes
					kube.AddAll(&batch, part)
					folded.Apply(&batch, 1)
					for name, pod := range folded.Pods {
						if folded.Shapes[pod.Shape] == nil {
							t.Fatalf("%s outlives its shape", name)
						}
					}
				}
				var whole events.Changes
				for _, c := range truth {
					kube.AddAll(&whole, append(slices.Clone(c.Facts), kube.ShapeFact(c.Shape)))
				}
				want := state.Of(&whole, 1)
				if diff := cmp.Diff(want.Pods, folded.Pods) + cmp.Diff(want.Shapes, folded.Shapes) +
					cmp.Diff(want.Problems, folded.Problems); diff != "" {
					t.Fatal(diff)
				}
				store.replace(truth)
				if again, _ := m.takeChanges(); len(again) > 0 {
					t.Fatalf("an unchanged list gave %d changes", len(again))
				}
			},
		})
	})
}

func TestABatchIsHalvedUntilItFits(t *testing.T) {
	var facts []kube.Fact
	for _, name := range []string{"a", "b", "large", "c", "d"} {
		facts = append(facts, converted(name, "app", "").Facts...)
	}
	var sizes []int
	err := inEvents(facts, 4, func(batch *events.Changes) error {
		if len(batch.Pods) > 1 && slices.ContainsFunc(batch.Pods, func(p events.Pod) bool { return p.Name == "default/large" }) {
			return events.ErrTooLarge
		}
		sizes = append(sizes, len(batch.Pods))
		return nil
	})
	if err != nil || !slices.Equal(sizes, []int{2, 1, 1, 1}) {
		t.Errorf("got %v, %v", sizes, err)
	}
}

func BenchmarkMirror(b *testing.B) {
	for _, pods := range []int{15_000, 150_000} {
		b.Run(fmt.Sprint(pods), func(b *testing.B) {
			var m *mirror
			for b.Loop() {
				m = newMirror()
				store := m.newStore()
				for i := range pods {
					name := fmt.Sprint("web-5d4f8c7b9d-", i)
					store.put(name, converted(name, fmt.Sprint(i/50), fmt.Sprint("node-", i/30)))
				}
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "MiB-held")
			runtime.KeepAlive(m)
		})
	}
}
