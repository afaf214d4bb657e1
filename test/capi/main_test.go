package capi_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/test/capi"
	"evenkeel.dev/evenkeel/test/harness"
)

func TestMain(m *testing.M) { capi.Main(m) }

// occupy puts a pod without a controller on each node, which leaves no room for another and holds the node.
func occupy(c *capi.Cluster, nodes ...string) {
	c.T.Helper()
	for _, node := range nodes {
		c.Create(harness.Pod("on-"+node, "3", harness.OnNode(node)))
	}
}

func vacate(c *capi.Cluster, nodes ...string) {
	c.T.Helper()
	for _, node := range nodes {
		c.Delete(harness.Pod("on-"+node, "3"))
	}
}

// waitSaid waits for a plan whose problems, back-offs or reasons have the text.
func waitSaid(c *capi.Cluster, text string) {
	c.T.Helper()
	c.WaitPlan("says "+text, func(p harness.Plan) bool { return strings.Contains(fmt.Sprintf("%+v", p), text) })
}

// hasHad checks every size that a group has had.
func hasHad(c *capi.Cluster, group string, sizes ...int) {
	c.T.Helper()
	c.Eventually("group "+group+" has had its sizes", func() error { return harness.Equal(c.Sizes(group), sizes) })
}

// staysAt is hasHad, and checks that no resize follows for a while.
func staysAt(c *capi.Cluster, period time.Duration, group string, sizes ...int) {
	c.T.Helper()
	hasHad(c, group, sizes...)
	c.Consistently(period, "group "+group+" is not resized", func() error { return harness.Equal(c.Sizes(group), sizes) })
}

func podNames(pods []corev1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

func without(names []string, gone ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(gone, name) })
}
