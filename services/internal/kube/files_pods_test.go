package kube

import (
	"encoding/json"
	"errors"
	"math/rand"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	"k8s.io/client-go/kubernetes/scheme"

	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// Each pod has all but one part of the last, which has been admitted since.
func TestAPodOfADumpIsDecodedAsOneByItself(t *testing.T) {
	fill := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), scheme.Codecs).NilChance(0.3).NumElements(1, 2)
	reader, written := podReaders.New().(*podReader), &corev1.Pod{}
	parts := []any{&written.Spec, &written.Spec.Resources, &written.ObjectMeta, &written.Status, &written.Spec.InitContainers}
	for i := range 100 {
		fill.Fill(parts[i%len(parts)])
		text, err := json.Marshal(written)
		o := manifest.Object{JSON: text}
		var got, want corev1.Pod
		if err := errors.Join(err, o.Decode(&got, reader.options), o.Decode(&want)); err != nil {
			t.Fatal(err)
		}
		defaultRequests(&got.Spec)
		defaultRequests(&want.Spec)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("pod %d: (-alone +in a dump)\n%s", i, cmp.Diff(want, got))
		}
	}
}

func TestAFaultInARepeatedPartIsNamed(t *testing.T) {
	reader := podReaders.New().(*podReader)
	for text, want := range map[string]string{
		`{"spec":{"containers":[{},{"env":[{"value":5}]}]}}`: "spec.containers[1].env[0].value: cannot be 5",
		`{"metadata":{"creationTimestamp":"today"}}`:         `metadata.creationTimestamp: cannot be "today"`,
	} {
		for range 2 {
			if err := reader.decode(manifest.Object{JSON: []byte(text)}, &corev1.Pod{}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gave %v, want %q", text, err, want)
			}
		}
	}
}
