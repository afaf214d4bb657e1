package supply

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// quotaLimits returns a limit for each resource of each valid CapacityQuota, and the status of all.
func quotaLimits(c *state.Cluster, inv *inventory.Inventory) (limits []clusterLimit, statuses []events.QuotaStatus) {
	if !c.Settings.Ahead.Quotas {
		return nil, nil
	}
	for _, name := range slices.Sorted(maps.Keys(c.CapacityQuotas)) {
		quota := c.CapacityQuotas[name]
		status := events.QuotaStatus{Name: name, UID: quota.UID, Generation: quota.Generation, Fault: quota.Fault}
		if quota.Fault == "" {
			status.Used = map[string]int64{}
			selects := selector.Compile(&quota.Selector)
			nodes := list.Keep(inv.Nodes, func(n *inventory.Node) bool {
				return !n.Member.Virtual && selects.Matches(labels.Set(n.Labels))
			})
			for _, resource := range slices.Sorted(maps.Keys(quota.Limits)) {
				var used int64
				for _, n := range nodes {
					used += share(n.Capacity(), resource)
				}
				status.Used[resource], limits = used, append(limits, quotaLimit(quota, selects, resource, used, inv.Groups))
			}
		}
		statuses = append(statuses, status)
	}
	return limits, statuses
}

func share(capacity events.Resources, resource string) int64 {
	if resource == "nodes" {
		return 1
	}
	return capacity[resource]
}

func quotaLimit(quota *events.CapacityQuota, selects labels.Selector, resource string, used int64, groups []*inventory.Group) clusterLimit {
	amount := func(nodeLabels map[string]string, capacity events.Resources) int64 {
		if !selects.Matches(labels.Set(nodeLabels)) {
			return 0
		}
		return share(capacity, resource)
	}
	for _, g := range groups {
		if g.Template != nil && g.Coming > 0 {
			used += amount(g.Template.Labels, g.Template.Capacity) * int64(g.Coming)
		}
	}
	most := quota.Limits[resource]
	why := reason.Because(reason.Quota, "another node would exceed the limit of %s %s in CapacityQuota %s",
		fit.Amount(resource, most), resource, quota.Name)
	return clusterLimit{Limit: &Limit{Left: most - used, Why: why, Quota: quota.Name}, measure: amount}
}

// SharedLimitsReached returns the quotas, and the limits on the cluster, that do not allow so many nodes of a group that could grow.
func (o *Offering) SharedLimitsReached(nodes int64) Draws {
	if o.barred != nil || o.Limits[:1].Lacking() != nil {
		return nil
	}
	return list.Keep(o.Limits[1:], func(d Draw) bool { return d.Left < nodes*d.Amount })
}

// DrawOn returns what one of the offering's nodes takes of a limit.
func (o *Offering) DrawOn(l *Limit) int64 {
	if at := slices.IndexFunc(o.Limits, func(d Draw) bool { return d.Limit == l }); at >= 0 {
		return o.Limits[at].Amount
	}
	return 0
}
