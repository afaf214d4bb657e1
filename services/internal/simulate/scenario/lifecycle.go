package scenario

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

// setNodeBudgets reads the rest of the line as the ConfigMap's YAML.
func (c *Cluster) setNodeBudgets(l *line) {
	for i := range l.words {
		l.used[i] = true
	}
	budgets, err := kube.NodeBudgets(map[string]string{"budgets": strings.Join(l.words, " ")})
	if c.apply(events.Changes{NodeBudgets: &budgets}); err != nil {
		l.print("problem: %v", err)
	}
}

// addDeployment puts a workload's ReplicaSet under a Deployment. Its options are recreate, unavailable= and surge=.
func (c *Cluster) addDeployment(l *line) {
	set, replicas := *c.Controllers["ReplicaSet/default/"+l.name()], int32(len(c.PodsOf(l.name())))
	set.Deployment, set.Replicas = "default/"+l.name(), int(replicas)
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: l.name()}}
	d.Spec.Replicas, d.Status.AvailableReplicas = &replicas, replicas
	d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{
		MaxUnavailable: new(intstr.Parse(l.text("unavailable", "25%"))), MaxSurge: new(intstr.Parse(l.text("surge", "25%"))),
	}
	if l.flag("recreate") {
		d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	}
	c.apply(events.Changes{Controllers: []events.Controller{set}, Deployments: []events.Deployment{kube.Deployment(d)}})
}

// giveNotice announces, by kind=, that a node's machine stops in= some time. A spot machine then does. With "over" the notice ends.
func (c *Cluster) giveNotice(l *line) {
	machine := *c.Machines[l.name()]
	kind, left := events.NoticeKind(l.text("kind", string(events.SpotInterruption))), l.duration("in", "2m")
	machine.Notice = &events.Notice{Kind: kind, Deadline: c.Now.Add(left)}
	if l.flag("over") {
		machine.Notice = nil
	} else if kind == events.SpotInterruption {
		c.After(left, func() { c.Cloud.DeleteMachine(machine.ID) })
	}
	c.apply(events.Changes{Machines: []events.Machine{machine}})
}

// markMachines says that the machines which a group has now are outdated, or repaired by someone else.
func (c *Cluster) markMachines(l *line) {
	outdated, repaired := l.flag("outdated"), l.flag("repaired")
	for _, id := range slices.Sorted(maps.Keys(c.Machines)) {
		if machine := *c.Machines[id]; machine.NodeGroup == l.name() {
			machine.Outdated, machine.Repaired = outdated, repaired
			c.apply(events.Changes{Machines: []events.Machine{machine}})
		}
	}
}

func (c *Cluster) limitActuator(l *line) {
	if l.flag("may-not-surge") {
		c.Actuator.ForbidSurges()
	}
}
