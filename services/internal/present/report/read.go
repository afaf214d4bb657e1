package report

import (
	"fmt"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Read counts what an answer from files was made from, so that a reader sees what they lack.
type Read struct {
	Nodes int `json:"nodes"`
	// Pods are those that have not finished, and Namespaces those that they are in.
	Pods       int `json:"pods"`
	Namespaces int `json:"namespaces"`
	Budgets    int `json:"budgets"`
	NodeGroups int `json:"nodeGroups"`
}

// ReadOf counts a snapshot's objects.
func ReadOf(snapshot *events.Changes) *Read {
	namespaces := map[string]bool{}
	for _, shape := range snapshot.Shapes {
		namespaces[shape.Namespace] = true
	}
	return &Read{len(snapshot.Nodes), len(snapshot.Pods), len(namespaces), len(snapshot.Budgets), len(snapshot.NodeGroups)}
}

func (r *Read) String() string {
	return fmt.Sprintf("Read %s, %s in %s, %s and %s", Count(r.Nodes, "node"), Count(r.Pods, "pod"), Count(r.Namespaces, "namespace"),
		Count(r.Budgets, "disruption budget"), Count(r.NodeGroups, "node group"))
}
