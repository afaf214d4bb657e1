package united

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"evenkeel.dev/evenkeel/services/internal/decide/replicas"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// maxSubsets is also the CRD's limit.
const maxSubsets = 100

// Checked is a Deployment whose spec is valid, but for its counts, which depend on the total.
type Checked struct {
	*Deployment
	WorkloadKind *Kind
	// Selector matches its workloads, pods and revisions.
	Selector labels.Selector
	// Revision is the name of its template's revision.
	Revision string

	template *Template
	workload workloadSpec
}

// Check validates a spec. Its error begins with the field at fault.
func Check(d *Deployment) (*Checked, error) {
	c := &Checked{Deployment: d}
	for _, step := range []func() error{c.checkBasics, c.checkSelector, c.pickTemplate, c.checkTemplate, c.checkSubsets} {
		if err := step(); err != nil {
			return nil, fmt.Errorf("spec.%w", err)
		}
	}
	// A label holds the name, so it has 63 characters at most.
	c.Revision = stem(d.Name, 52) + "-" + digest(10, d.APIVersion, d.Name, c.WorkloadKind.Field, c.template)
	return c, nil
}

func (c *Checked) checkBasics() error {
	schedule := c.Spec.Topology.ScheduleStrategy
	switch {
	case c.Spec.total() < 0:
		return errors.New("replicas must not be negative")
	case c.Spec.historyLimit() < 0:
		return errors.New("revisionHistoryLimit must not be negative")
	case !slices.Contains([]string{"", "Manual"}, c.Spec.UpdateStrategy.Type):
		return fmt.Errorf("updateStrategy.type must be Manual, but is %q", c.Spec.UpdateStrategy.Type)
	case !slices.Contains([]string{"", "Fixed", "Adaptive"}, schedule.Type):
		return fmt.Errorf("topology.scheduleStrategy.type must be Fixed or Adaptive, but is %q", schedule.Type)
	case schedule.Adaptive.pendingLimit() < 0 || schedule.Adaptive.recovery() <= 0:
		return errors.New("topology.scheduleStrategy.adaptive: " +
			"rescheduleCriticalSeconds must be at least 0, and unschedulableDuration at least 1")
	}
	return nil
}

func (c *Checked) checkSelector() (err error) {
	if c.Selector, err = metav1.LabelSelectorAsSelector(c.Spec.Selector); err != nil {
		return fmt.Errorf("selector: %w", err)
	}
	if c.Spec.Selector == nil || c.Selector.Empty() {
		return errors.New("selector must not be empty")
	}
	return nil
}

func (c *Checked) pickTemplate() error {
	var fields, given []string
	for _, kind := range Kinds {
		fields = append(fields, kind.Field)
		if template := c.Spec.Template[kind.Field]; template != nil {
			c.WorkloadKind, c.template = kind, template
			given = append(given, kind.Field)
		}
	}
	if len(given) != 1 {
		return fmt.Errorf("template must have exactly one of %s, but has %d", strings.Join(fields, ", "), len(given))
	}
	return nil
}

func (c *Checked) checkTemplate() error {
	path := "template." + c.WorkloadKind.Field
	if len(c.template.Spec) == 0 {
		return fmt.Errorf("%s.spec is missing", path)
	}
	if err := manifest.Unmarshal(c.template.Spec, &c.workload); err != nil {
		return fmt.Errorf("%s.spec.%w", path, err)
	}
	own := c.template.Metadata.Labels
	if c.WorkloadKind == cloneSet {
		own = c.labels() // OpenKruise does not ask these templates to repeat the selector
	}
	switch {
	case !c.Selector.Matches(labels.Set(own)):
		return fmt.Errorf("%s.metadata.labels do not match the selector", path)
	case !c.Selector.Matches(labels.Set(c.workload.Template.Labels)):
		return fmt.Errorf("%s.spec.template.metadata.labels do not match the selector", path)
	case len(c.workload.Template.Spec.Containers) == 0:
		return fmt.Errorf("%s.spec.template.spec.containers must not be empty", path)
	case c.WorkloadKind != cloneSet && c.workload.Replicas != nil:
		return fmt.Errorf("%s.spec.replicas must not be set: the subsets decide it", path)
	case c.WorkloadKind.stateful() && c.workload.UpdateStrategy.RollingUpdate.Partition != nil:
		return fmt.Errorf("%s.spec.updateStrategy.rollingUpdate.partition must not be set: use manualUpdate.partitions", path)
	case c.WorkloadKind.stateful() && c.Spec.strategy() == replicas.Reserving:
		return fmt.Errorf("%s cannot be used with reserveUnschedulablePods", path)
	}
	return nil
}

func (c *Checked) checkSubsets() error {
	if len(c.Spec.Topology.Subsets) > maxSubsets {
		return fmt.Errorf("topology.subsets has more than %d entries", maxSubsets)
	}
	seen := map[string]bool{}
	for i, s := range c.Spec.Topology.Subsets {
		if seen[s.Name] {
			return fmt.Errorf("topology.subsets[%d].name %q is used twice", i, s.Name)
		}
		seen[s.Name] = true
		if err := c.checkSubset(s); err != nil {
			return fmt.Errorf("topology.subsets[%d].%w", i, err)
		}
	}
	partitions := c.Spec.UpdateStrategy.ManualUpdate.Partitions
	for _, name := range slices.Sorted(maps.Keys(partitions)) {
		if !seen[name] || partitions[name] < 0 {
			return fmt.Errorf("updateStrategy.manualUpdate.partitions[%q] must name a subset and not be negative", name)
		}
	}
	return nil
}

func (c *Checked) checkSubset(s Subset) error {
	if faults := validation.IsDNS1123Label(s.Name); len(faults) > 0 {
		return fmt.Errorf("name %q: %s", s.Name, faults[0])
	}
	selector := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{s.NodeSelectorTerm}}
	if _, err := nodeaffinity.NewNodeSelector(selector); err != nil {
		return fmt.Errorf("nodeSelectorTerm: %w", err)
	}
	for i, t := range s.Tolerations {
		if err := checkToleration(t); err != nil {
			return fmt.Errorf("tolerations[%d]: %w", i, err)
		}
	}
	pod, err := c.podTemplate(s)
	if err != nil {
		return fmt.Errorf("patch: %w", err)
	}
	if !c.Selector.Matches(labels.Set(pod.Labels)) {
		return errors.New("patch: the pod's labels no longer match the selector")
	}
	return nil
}

func checkToleration(t corev1.Toleration) error {
	operator := cmp.Or(t.Operator, corev1.TolerationOpEqual)
	switch {
	case !slices.Contains([]corev1.TolerationOperator{"Equal", "Exists", "Lt", "Gt"}, operator):
		return fmt.Errorf("unknown operator %q", operator)
	case !slices.Contains([]corev1.TaintEffect{"", "NoSchedule", "PreferNoSchedule", "NoExecute"}, t.Effect):
		return fmt.Errorf("unknown effect %q", t.Effect)
	case operator == corev1.TolerationOpExists && t.Value != "":
		return errors.New("the operator Exists takes no value")
	case operator != corev1.TolerationOpExists && t.Key == "":
		return errors.New("an empty key needs the operator Exists")
	}
	return nil
}
