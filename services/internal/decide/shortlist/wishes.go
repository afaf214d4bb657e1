package shortlist

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// wishesOf leaves out the demands for which no group can be created, or existing groups are preferred.
func (k *catalogue) wishesOf(demands []*demand.Demand) (wishes []*wish) {
	defer k.Try().Undo()
	probes := k.Probe((*supply.Offering).Open)
	for _, d := range demands {
		w, rank := k.wishOf(d)
		if len(w.candidates) == 0 {
			continue
		}
		preferred := false
		for _, o := range k.Supply.Offerings {
			existing, allowed := k.Supply.Rank(d.Class.Shape, o)
			if !allowed || probes[o] == nil || o.Group == d.Avoids || !k.World.FitsHost(d.Class, probes[o].Node) {
				continue
			}
			order := existing.Compare(rank)
			if preferred = preferred || order < 0; order == 0 {
				w.existing = append(w.existing, o)
			}
		}
		if !preferred {
			wishes = append(wishes, w)
		}
	}
	return wishes
}

// wishOf takes the first model that has a copy for the pods, and returns its best copies with their rank.
func (k *catalogue) wishOf(d *demand.Demand) (*wish, supply.Rank) {
	w, shape := &wish{Demand: d}, d.Class.Shape
	class := k.Supply.ClassOf(shape)
	accelerated := groups.HasAccelerator(shape.Requests)
	d.NotCreated = new(reason.Because(reason.NotCreated, "no group is created, because no machine type that is allowed and on sale takes the pod"))
	// Only a model with accelerators is known to have their drivers, and its taints are for their pods.
	models := list.Keep(k.models, func(m *model) bool { return m.accelerated() == accelerated })
	if accelerated && len(models) == 0 {
		models = k.models
	}
	for _, m := range models {
		of, fault := extrasFor(shape, class, m)
		if fault != "" {
			d.NotCreated = new(reason.Because(reason.NotCreated, "no group is created, because %s", fault))
			continue
		}
		tier := 0
		if w.candidates, tier = k.bestCopies(d, class, m, of); len(w.candidates) > 0 {
			d.NotCreated = nil
			rank, _ := k.Supply.Rank(shape, k.Supply.Of(m.groups[0]))
			rank.Tier, rank.OutOfStock = tier, false
			return w, rank
		}
	}
	return w, supply.Rank{}
}

// bestCopies returns the copies of a model that take a pod, in the best tier of its class.
// Spot is among them only if the operator or a rule asks for it, or the pod takes nothing else.
func (k *catalogue) bestCopies(d *demand.Demand, class *events.ComputeClass, m *model, of groups.Copy) (best []*candidate, bestTier int) {
	flags, rules := k.State.Settings.Create, []events.ClassRule(nil)
	if class != nil {
		rules = class.Rules
	}
	for _, of.Spot = range []bool{false, true} {
		onlyHope := of.Spot && len(best) == 0 && len(rules) == 0 && selectsSpot(d.Class.Shape)
		byRule := slices.ContainsFunc(rules, func(r events.ClassRule) bool { return ptr.Deref(r.Spot, false) })
		if of.Spot && !flags.Spot && !onlyHope && !byRule {
			break
		}
		for _, of.Machine = range k.types {
			if !suits(of.Machine, d.Class.Shape, rules, m, flags) {
				continue
			}
			c := k.candidate(m, of)
			if c == nil {
				continue
			}
			tier, takes := k.tierOf(c, d, class)
			if takes && (len(best) == 0 || tier < bestTier) {
				best, bestTier = nil, tier
			}
			if takes && tier == bestTier {
				best = append(best, c)
			}
		}
	}
	return best, bestTier
}

// tierOf says whether a candidate takes a pod in some zone, and in which tier of its class.
func (k *catalogue) tierOf(c *candidate, d *demand.Demand, class *events.ComputeClass) (tier int, takes bool) {
	zones := c.zones
	if !d.Class.Picky() && class == nil {
		zones = zones[:1]
	}
	for _, z := range zones {
		g := k.group(c, z)
		if !accepts(d, g.Template) {
			continue
		}
		if class == nil {
			return 0, true
		}
		rule := k.Supply.RuleFor(class, g)
		if rule != nil && (!c.Spot || rule.Spot != nil || k.State.Settings.Create.Spot) {
			return rule.Tier, true
		}
		tier, takes = supply.NoTier, takes || !c.Spot && (class.ScaleUpAnyway || len(class.Rules) == 0)
	}
	return tier, takes
}

func accepts(d *demand.Demand, t *events.Template) bool {
	return placement.HasRoomFor(t, d) && d.Class.Accepts(&fit.Node{Planned: true, Labels: t.Labels, Taints: t.Taints})
}

// requirements lists what a pod asks of a node's labels, in any of its terms.
func requirements(shape *events.Shape) (all []events.Requirement) {
	for _, key := range slices.Sorted(maps.Keys(shape.NodeSelector)) {
		all = append(all, events.Requirement{Key: key, Operator: "In", Values: []string{shape.NodeSelector[key]}})
	}
	for _, term := range shape.NodeAffinity {
		all = append(all, term.Labels...)
	}
	return all
}

func selectsSpot(shape *events.Shape) bool {
	return slices.ContainsFunc(requirements(shape), func(r events.Requirement) bool {
		marks := func(value string) bool { return groups.Spot(map[string]string{r.Key: value}) }
		return r.Operator == "In" && slices.ContainsFunc(r.Values, marks) || r.Operator == "Exists" && marks("true")
	})
}

// unusualName finds burstable and bare-metal types in a catalogue that does not mark them.
var unusualName = regexp.MustCompile(`(?i)^t\d[a-z]*\.|[.-]metal|^standard_b\d|^(e2|f1|g1)-(micro|small|medium)$`)

// suits keeps out the types that the operator has ruled out, and those that would surprise someone who has not asked for them.
func suits(machine *events.MachineType, pod *events.Shape, rules []events.ClassRule, m *model, flags settings.Create) bool {
	labels, cores := labelsOf(machine), machine.Capacity["cpu"]/1000
	matches := func(pattern string) bool { return groups.TypeMatches(pattern, labels) }
	allowed := slices.ContainsFunc(flags.Allow, matches)
	switch {
	case architecture(labels) != architecture(m.template().Labels), machine.Capacity["cpu"] < pod.Requests["cpu"]:
		return false
	case len(flags.Allow) > 0 && !allowed, slices.ContainsFunc(flags.Deny, matches), cores < flags.Cores.Min || cores > flags.Cores.Max:
		return false
	}
	accelerated := groups.HasAccelerator(machine.Capacity)
	unusual := machine.Burstable || machine.BareMetal || unusualName.MatchString(machine.Name)
	if (!accelerated || groups.HasAccelerator(pod.Requests)) && (!unusual || allowed) {
		return true
	}
	byRule := func(r events.ClassRule) bool {
		named := r.MachineType != "" && matches(strings.ToLower(r.MachineType))
		return named || machine.Burstable && r.MachineFamily != "" && matches(strings.ToLower(r.MachineFamily)) ||
			accelerated && (r.GPUType != "" || r.GPUCount > 0)
	}
	byPod := func(r events.Requirement) bool { return r.Operator == "In" && slices.Contains(r.Values, machine.Name) }
	return slices.ContainsFunc(rules, byRule) || slices.ContainsFunc(requirements(pod), byPod)
}

// reservedDomains own the labels that say what a node is. A pod must not have one put on a node that it is untrue of.
var reservedDomains = []string{
	"kubernetes.io", "k8s.io", "cloud.google.com", "gke.io", "kubernetes.azure.com", "amazonaws.com", "k8s.aws", "x-k8s.io",
	"karpenter.sh", "evenkeel.dev", "nvidia.com", "cluster-api",
}

func reserved(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	return !qualified && (key == "agentpool" || key == "lifecycle") || qualified && slices.ContainsFunc(reservedDomains, func(owned string) bool {
		return domain == owned || strings.HasSuffix(domain, "."+owned)
	})
}

// extrasFor returns the labels and taints that a copy of a model needs for a pod: its ComputeClass,
// and each label that it selects and tolerates, which keeps other pods off its nodes.
func extrasFor(pod *events.Shape, class *events.ComputeClass, m *model) (of groups.Copy, fault string) {
	has := m.template().Labels
	add := func(key, value string, taint *events.Taint) {
		if of.Labels == nil {
			of.Labels = map[string]string{}
		}
		if _, added := of.Labels[key]; !added && taint != nil {
			of.Taints = append(of.Taints, *taint)
		}
		of.Labels[key] = value
	}
	inClass := func(key string) bool { return has[key] != "" || of.Labels[key] != "" }
	for _, r := range requirements(pod) {
		if r.Operator != "In" || len(r.Values) != 1 || has[r.Key] != "" {
			continue
		}
		switch taint := toleratedTaint(pod, r.Key, r.Values[0]); {
		case class != nil && slices.Contains(supply.ClassLabels, r.Key):
			add(r.Key, class.Name, taint)
		case reserved(r.Key) || len(pod.NodeAffinity) > 1 && pod.NodeSelector[r.Key] == "":
		case len(validation.IsQualifiedName(r.Key))+len(validation.IsValidLabelValue(r.Values[0])) > 0:
			return of, fmt.Sprintf("%s=%s is no valid label", r.Key, r.Values[0])
		case taint == nil:
			return of, fmt.Sprintf("the pod selects label %s, which a new group gets only if the pod also tolerates a taint of that key", r.Key)
		default:
			add(r.Key, r.Values[0], taint)
		}
	}
	if class != nil && class.Name != supply.DefaultClass && !slices.ContainsFunc(supply.ClassLabels, inClass) {
		add(supply.ClassLabels[1], class.Name, nil)
	}
	if len(of.Labels) > 0 && !m.groups[0].Model.SetsLabels {
		return of, "the provider cannot give a copy of " + m.groups[0].ID + " the labels that the pod selects"
	}
	return of, ""
}

// toleratedTaint returns the taint of a key and value that a pod tolerates by name, or nil.
func toleratedTaint(pod *events.Shape, key, value string) *events.Taint {
	for _, t := range pod.Tolerations {
		if t.Key == key && (t.Operator == string(corev1.TolerationOpExists) || t.Value == value) {
			return &events.Taint{Key: key, Value: value, Effect: cmp.Or(t.Effect, string(corev1.TaintEffectNoSchedule))}
		}
	}
	return nil
}
