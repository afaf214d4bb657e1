package ahead

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// chunk is the pod that a buffer has room for, with the limits that its template states.
type chunk struct {
	*state.Pod
	limits events.Resources
}

func (c *chunk) requested() events.Resources {
	requested := events.Resources{"pods": 1}
	maps.Copy(requested, c.Spec.Requests)
	return requested
}

// fitting returns how many pods that each take so much some limits allow.
func fitting(each events.Resources, limits map[string]int64) int64 {
	count := int64(math.MaxInt64)
	for resource, most := range limits {
		if amount := each[resource]; amount > 0 {
			count = min(count, most/amount)
		}
	}
	return count
}

// namespaceQuotas keeps a namespace's buffers within its ResourceQuotas: its pods could not use more room than that.
type namespaceQuotas struct {
	cluster *state.Cluster
	// left is what earlier buffers have left, by quota.
	left map[string]map[string]int64
}

func (q namespaceQuotas) of(namespace string) (names []string) {
	for name, quota := range q.cluster.ResourceQuotas {
		if !strings.HasPrefix(name, namespace+"/") {
			continue
		}
		if names = append(names, name); q.left[name] == nil {
			q.left[name] = maps.Clone(quota.Left)
		}
	}
	slices.Sort(names)
	return names
}

// charge returns the least that a quota charges for a chunk. No limit is below its request, whatever admission adds.
func (q namespaceQuotas) charge(c *chunk) events.Resources {
	charge := c.requested()
	for _, resource := range []string{"cpu", "memory", "ephemeral-storage"} {
		var byDefault int64
		for name, limits := range q.cluster.LimitRanges {
			if strings.HasPrefix(name, c.Spec.Namespace+"/") {
				byDefault = max(byDefault, limits.DefaultLimits[resource])
			}
		}
		charge["limits."+resource] = max(cmp.Or(c.limits[resource], byDefault), c.Spec.Requests[resource])
	}
	return charge
}

func (q namespaceQuotas) trim(c *chunk, count int64) (allowed int64, by string) {
	for _, name := range q.of(c.Spec.Namespace) {
		if most := fitting(q.charge(c), q.left[name]); most < count {
			count, by = most, name
		}
	}
	return count, by
}

func (q namespaceQuotas) spend(c *chunk, count int64) {
	for _, name := range q.of(c.Spec.Namespace) {
		charge := q.charge(c)
		for resource := range q.left[name] {
			q.left[name][resource] -= charge[resource] * count
		}
	}
}
