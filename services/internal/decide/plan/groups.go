package plan

import (
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/shortlist"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// orderCreation orders a group that the plan buys from and that does not exist.
func (c *conclusion) orderCreation(creation state.Creation) {
	creation.Order, creation.At, creation.Repeated = c.nextOrder(), c.now, c.now
	c.plan.CreateGroups = append(c.plan.CreateGroups, creation.CreateGroup)
	if c.acts() {
		c.memory.Creations = append(c.memory.Creations, creation)
	}
}

// orderGroups repeats the creations that have not shown yet, and deletes the created groups that have long been empty.
func (c *conclusion) orderGroups() {
	c.plan.CreateGroups = append(c.plan.CreateGroups, c.inventory.Recreates...)
	c.memory.Creations = slices.Concat(c.inventory.Creations, c.memory.Creations)
	emptied := shortlist.FindEmpty(c.cluster, c.state.Memory.Empty, c.state.Memory.Deletions, c.now)
	for _, deletion := range emptied.Deletes {
		deletion.Order = c.nextOrder()
		c.plan.DeleteGroups = append(c.plan.DeleteGroups, deletion)
	}
	c.memory.Empty = emptied.Since
	if c.acts() {
		c.memory.Deletions = emptied.Deletions
	}
	c.next.Add(emptied.Timers.Next)
}
