package workloads_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestMain(m *testing.M) {
	harness.Main(m, "deployment", "replicaset", "statefulset", "garbagecollector", "horizontalpodautoscaling")
}

// moment is long enough for a controller to do what it must not.
const moment = time.Second

type change struct {
	Workload string
	From, To int
	Subsets  []struct {
		Name     string
		From, To int
	}
	Reasons []harness.Reason
	DryRun  bool
}

func changes(c *harness.Cluster, workload string) []change {
	return slices.DeleteFunc(harness.Decoded[change](c, "workload"), func(ch change) bool { return ch.Workload != workload })
}

func waitWarning(c *harness.Cluster, object, text string) {
	c.T.Helper()
	c.Eventually("there is a warning on "+object, func() error {
		list, err := c.Kube.CoreV1().Events(harness.Namespace).List(c.T.Context(),
			metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.name=" + object})
		if err == nil && !slices.ContainsFunc(list.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, text) }) {
			return fmt.Errorf("none of %d says %q", len(list.Items), text)
		}
		return err
	})
}
