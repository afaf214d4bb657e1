package shortlist

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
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
	d.NotCreated = notCreated("the pod fits no machine type that is allowed and on sale")
	// Only a model with accelerators is known to have their drivers, and its taints are for their pods.
	models := list.Keep(k.models, func(m *model) bool { return m.accelerated() == accelerated })
	if accelerated && len(models) == 0 {
		models = k.models
	}
	for _, m := range models {
		of, fault := extrasFor(shape, class, m)
		if fault != "" {
			d.NotCreated = notCreated(fault)
			continue
		}
		var tier int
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
func (k *catalogue) bestCopies(d *demand.Demand, class *events.ComputeClass, m *model, of groups.Copy) (best []*candidate, bestTier int) {
	for _, of.Spot = range []bool{false, true} {
		if of.Spot && !k.Supply.AsksForSpot(d.Class.Shape) {
			break
		}
		for _, of.Machine = range k.types {
			if !k.suits(of.Machine, d.Class.Shape, m) {
				continue
			}
			c := k.candidate(m, of)
			if c == nil {
				continue
			}
			tier, takes := k.tierOf(c, d, class)
			if takes && k.lacking(c) != nil {
				d.NotCreated = notCreated(k.lacking(c).Why.Message)
				continue
			}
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

// lacking returns a limit of the cluster that leaves no room for even one node of a candidate that has a group.
func (k *catalogue) lacking(c *candidate) *supply.Limit {
	return k.Supply.ClusterDraws(c.anyGroup().Template).Lacking()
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
	return placement.HasRoomFor(t, d) && d.Class.Accepts(&fit.Node{Planned: true, Labels: t.Labels, Taints: t.Taints, Template: t})
}

// suits keeps out the types that the operator has ruled out, and those that would surprise someone who has not asked for them.
func (k *catalogue) suits(machine *events.MachineType, pod *events.Shape, m *model) bool {
	flags, labels, cores := k.State.Settings.Create, groups.TypeLabels(machine), machine.Capacity["cpu"]/1000
	matches := func(pattern string) bool { return groups.TypeMatches(pattern, labels) }
	switch {
	case architecture(labels) != architecture(m.template().Labels), machine.Capacity["cpu"] < pod.Requests["cpu"]:
		return false
	case len(flags.Allow) > 0 && !slices.ContainsFunc(flags.Allow, matches), slices.ContainsFunc(flags.Deny, matches):
		return false
	case cores < flags.Cores.Min || cores > flags.Cores.Max:
		return false
	}
	return k.special[machine] == "" || k.Supply.AsksForType(pod, machine, k.special[machine])
}

// reservedDomains own the labels that say what a node is. A pod must not have one put on a node that it is untrue of.
var reservedDomains = []string{
	"kubernetes.io", "k8s.io", "cloud.google.com", "gke.io", "kubernetes.azure.com", "amazonaws.com", "k8s.aws", "x-k8s.io",
	"karpenter.sh", "evenkeel.dev", "nvidia.com", "cluster-api",
}

func reserved(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	if !qualified {
		return key == "agentpool" || key == "lifecycle"
	}
	return slices.ContainsFunc(reservedDomains, func(owned string) bool { return domain == owned || strings.HasSuffix(domain, "."+owned) })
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
	for _, r := range supply.Requirements(pod) {
		if r.Operator != "In" || len(r.Values) != 1 || has[r.Key] != "" {
			continue
		}
		switch taint := toleratedTaint(pod, r.Key, r.Values[0]); {
		case class != nil && slices.Contains(supply.ClassLabels, r.Key):
			add(r.Key, class.Name, taint)
		case reserved(r.Key) || len(pod.NodeAffinity) > 1 && pod.NodeSelector[r.Key] == "":
		case len(validation.IsQualifiedName(r.Key))+len(validation.IsValidLabelValue(r.Values[0])) > 0:
			return of, fmt.Sprintf("%s=%s is not a valid label", r.Key, r.Values[0])
		case taint == nil:
			return of, fmt.Sprintf("the pod selects label %s, which a new group gets only if the pod also tolerates a taint of that key",
				r.Key)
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

func notCreated(why string) *events.Reason {
	return new(reason.Because(reason.NotCreated, "no group is created, because %s", why))
}
