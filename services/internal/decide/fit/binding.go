package fit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// whereBindable returns the nodes on which an unbound claim can get a volume (no terms: all), or why none can.
func (w *World) whereBindable(claim *events.VolumeClaim, class *events.StorageClass) (terms []events.NodeTerm, fault string) {
	if claim.SelectedNode != "" {
		return whereSelected(claim, class)
	}
	var options [][]events.NodeTerm
	if class.Driver != "" {
		options = append(options, class.AllowedTopologies)
	}
	for _, volume := range w.freeVolumesFor(claim) {
		options = append(options, volume.NodeAffinity)
	}
	switch {
	case len(options) == 0:
		return nil, "matches no free volume, and storage class " + class.Name + " provisions none"
	case slices.ContainsFunc(options, func(o []events.NodeTerm) bool { return len(o) == 0 }):
		return nil, ""
	}
	return slices.Concat(options...), ""
}

// whereSelected is for a claim whose provisioning has begun. The scheduler no longer looks for a free volume.
func whereSelected(claim *events.VolumeClaim, class *events.StorageClass) (terms []events.NodeTerm, fault string) {
	if class.Driver == "" {
		return nil, "waits for a volume on node " + claim.SelectedNode + ", but storage class " + class.Name + " provisions none"
	}
	if terms = slices.Clone(class.AllowedTopologies); len(terms) == 0 {
		terms = make([]events.NodeTerm, 1)
	}
	for i := range terms {
		terms[i].Fields = []events.Requirement{{Key: "metadata.name", Operator: "In", Values: []string{claim.SelectedNode}}}
	}
	return terms, ""
}

// bidder is an unbound claim that some free volume can serve.
type bidder struct {
	*events.VolumeClaim
	offers []offer // smallest first
	// provisions is nil if the claim's class makes no volumes.
	provisions selector.NodeMatcher
}

type offer struct {
	volume  string
	reaches selector.NodeMatcher
}

// enoughVolumes is the rule that no two of a pod's claims get the same free
// volume. The key is empty if the pod has no two such claims.
func (w *World) enoughVolumes(p *state.Pod) (rule place, key string) {
	if len(p.Claims) < 2 {
		return rule, ""
	}
	var bidders []bidder
	for _, name := range p.Claims {
		if b := w.bidder(w.claimFor(p, name)); len(b.offers) > 0 {
			bidders = append(bidders, b)
		}
	}
	if len(bidders) < 2 {
		return rule, ""
	}
	slices.SortStableFunc(bidders, func(a, b bidder) int { return cmp.Compare(a.Bytes, b.Bytes) })
	var text strings.Builder
	for _, b := range bidders {
		fmt.Fprintf(&text, " %q:", b.Class)
		for _, o := range b.offers {
			text.WriteString(o.volume + ",")
		}
	}
	return place{
		fault:   fmt.Sprintf("the node has too few free volumes for the pod's %d unbound claims", len(bidders)),
		accepts: func(name string, labels map[string]string) bool { return allServed(bidders, name, labels) },
	}, text.String()
}

func (w *World) bidder(claim *events.VolumeClaim) bidder {
	b := bidder{VolumeClaim: claim}
	if claim.Volume != "" || claim.SelectedNode != "" {
		return b
	}
	for _, volume := range w.freeVolumesFor(claim) {
		b.offers = append(b.offers, offer{volume.Name, selector.Nodes(nil, volume.NodeAffinity)})
	}
	if class := w.cluster.StorageClasses[claim.Class]; class.Driver != "" {
		b.provisions = selector.Nodes(nil, class.AllowedTopologies)
	}
	return b
}

// allServed follows the scheduler: each claim in turn takes the smallest volume that is left.
func allServed(bidders []bidder, node string, labels map[string]string) bool {
	var taken []string
	for _, b := range bidders {
		i := slices.IndexFunc(b.offers, func(o offer) bool { return !slices.Contains(taken, o.volume) && o.reaches(node, labels) })
		if i >= 0 {
			taken = append(taken, b.offers[i].volume)
		} else if b.provisions == nil || !b.provisions(node, labels) {
			return false
		}
	}
	return true
}

// freeVolumesFor returns the volumes that can serve an unbound claim, smallest first.
func (w *World) freeVolumesFor(claim *events.VolumeClaim) (volumes []*events.Volume) {
	if w.freeVolumes == nil {
		w.freeVolumes = map[string][]*events.Volume{}
		free := maps.Clone(w.cluster.Volumes)
		maps.DeleteFunc(free, func(_ string, v *events.Volume) bool {
			claim := w.cluster.VolumeClaims[v.Claim]
			return v.Claim != "" && (claim == nil || claim.Volume != "")
		})
		smaller := func(a, b *events.Volume) int {
			return cmp.Or(cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(a.Name, b.Name))
		}
		for _, v := range slices.SortedFunc(maps.Values(free), smaller) {
			w.freeVolumes[v.Class] = append(w.freeVolumes[v.Class], v)
		}
	}
	for _, v := range w.freeVolumes[claim.Class] {
		if serves(v, claim) {
			volumes = append(volumes, v)
		}
	}
	return volumes
}

func serves(v *events.Volume, claim *events.VolumeClaim) bool {
	if v.Bytes < claim.Bytes || v.Block != claim.Block {
		return false
	}
	if v.Claim != "" {
		return v.Claim == claim.Name
	}
	lacks := func(mode string) bool { return !slices.Contains(v.AccessModes, mode) }
	return v.Available && !slices.ContainsFunc(claim.AccessModes, lacks) && (claim.Selector == nil || selector.Matches(claim.Selector, v.Labels))
}
