package gke

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/container/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// maxNodes is the most instances that one request may name.
const maxNodes = 1000

// group is one zone of a node pool, and a managed.Pool.
type group struct {
	*cluster
	pool   *container.NodePool
	config container.NodeConfig
	// project, zone and name are the instance group's.
	project, zone, name string
	spec                managed.Spec
}

func newGroup(c *cluster, pool *container.NodePool, url string) *group {
	g := &group{cluster: c, pool: pool, config: value(pool.Config), name: last(url)}
	if parts := groupURL.FindStringSubmatch(url); parts != nil {
		g.project, g.zone = parts[1], parts[2]
	}
	g.spec = managed.Spec{
		ID: g.name, Name: pool.Name, Tags: g.config.ResourceLabels, ProviderPrefix: g.providerID(strings.TrimSuffix(g.name, "grp")),
		Limits: managed.Bounds{Max: maxNodes}, Unsupported: g.unsupported(), Paused: g.paused(),
		RollingOut: pool.Status == "RECONCILING" || len(g.blueGreen().GreenInstanceGroupUrls) > 0,
		Repairs:    value(pool.Management).AutoRepair,
	}
	// A pool to which someone has added zones has been adopted.
	if managed.WasCreated(g.spec.Tags) && len(pool.InstanceGroupUrls) <= 1 {
		g.spec.ID = pool.Name
	}
	g.spec.Model, g.spec.Unfinished, g.spec.Deleting = g.model(), pool.Status == "PROVISIONING" || url == "", pool.Status == "STOPPING"
	if pool.Status == "ERROR" {
		g.spec.PoolFailure = g.failure()
	}
	if value(pool.Autoscaling).Enabled {
		g.spec.SwitchOff = fmt.Sprintf("gcloud container node-pools update %s --cluster %s --location %s --project %s --no-enable-autoscaling",
			pool.Name, c.name, c.location, c.project)
	}
	return g
}

func (g *group) Spec() managed.Spec { return g.spec }

func (g *group) failure() string {
	var causes []string
	for _, condition := range g.pool.Conditions {
		causes = append(causes, condition.Message)
	}
	return cmp.Or(strings.Join(causes, "; "), g.pool.StatusMessage, "the pool's status is "+g.pool.Status)
}

func (g *group) blueGreen() container.BlueGreenInfo {
	return value(value(g.pool.UpdateInfo).BlueGreenInfo)
}

func (g *group) providerID(instance string) string {
	return fmt.Sprintf("gce://%s/%s/%s", g.project, g.zone, instance)
}

func (g *group) unsupported() string {
	switch {
	case g.zone == "":
		return "it is not a zonal instance group"
	case value(g.pool.AutopilotConfig).Enabled:
		return "Autopilot manages it"
	case value(g.pool.QueuedProvisioning).Enabled || g.config.FlexStart:
		return "its machines are queued for, by queued provisioning or flex-start"
	case value(g.pool.PlacementPolicy).TpuTopology != "":
		return "it is a TPU slice, which cannot change by one machine"
	}
	return ""
}

func (g *group) paused() string {
	upgrade := g.blueGreen()
	going := upgrade.BlueInstanceGroupUrls
	if upgrade.Phase == "ROLLBACK_STARTED" {
		going = upgrade.GreenInstanceGroupUrls
	}
	switch {
	case slices.Contains([]string{"PROVISIONING", "STOPPING"}, g.pool.Status):
		return "its node pool's status is " + g.pool.Status
	case slices.ContainsFunc(going, func(url string) bool { return last(url) == g.name }):
		return "a blue-green upgrade is replacing it"
	}
	return ""
}

// Members implements managed.Group. The list has an entry for each instance that the group is still trying to make.
func (g *group) Members(ctx context.Context) (m managed.Members, err error) {
	if g.name == "" { // the pool has no instance group
		return m, nil
	}
	manager, err := g.compute.manager(ctx, g.inZone(g.name))
	if err != nil {
		return m, classify(err)
	}
	err = g.compute.instances(ctx, g.inZone(g.name), func(page *instancesPage) error {
		for _, instance := range page.ManagedInstances {
			m.Machines = append(m.Machines, g.machine(instance, manager.InstanceTemplate))
		}
		return nil
	})
	m.Size = max(int(manager.TargetSize), m.Staying())
	return m, classify(err)
}

func (g *group) machine(instance *compute.ManagedInstance, template string) managed.Machine {
	name, made := cmp.Or(last(instance.Instance), instance.Name), value(instance.Version).InstanceTemplate
	m := managed.Machine{
		Name: name, ProviderID: g.providerID(name), Running: instance.InstanceStatus == "RUNNING",
		Deleting: instance.CurrentAction == "DELETING" || instance.CurrentAction == "ABANDONING",
		Outdated: made != "" && template != "" && last(made) != last(template),
	}
	// The group retries for ever, and an earlier attempt's errors say nothing of an instance that has started since.
	making := slices.Contains([]string{"CREATING", "CREATING_WITHOUT_RETRIES", "RECREATING"}, instance.CurrentAction)
	if making && !m.Running {
		var causes []string
		for _, cause := range value(value(instance.LastAttempt).Errors).Errors {
			causes = append(causes, cause.Code+": "+cause.Message)
		}
		m.Failure = strings.Join(causes, "; ")
	}
	return m
}

// Grow implements managed.Group. It names the new instances instead of setting a size, since
// a size cannot be made conditional, and one that was overtaken would delete machines.
func (g *group) Grow(ctx context.Context, seen managed.Members, growth managed.Growth) error {
	manager, err := g.compute.manager(ctx, g.inZone(g.name))
	if err != nil {
		return classify(err)
	}
	names := newNames(manager.BaseInstanceName, seen, growth)
	request := &createRequest{}
	for _, name := range names {
		request.Instances = append(request.Instances, &compute.PerInstanceConfig{Name: name})
	}
	operation, err := g.compute.createInstances(ctx, g.inZone(g.name), request, growth.Token)
	if err != nil {
		return classify(err)
	}
	return g.conclude(ctx, operation, func(staying sets.Set[string]) bool { return !staying.HasAny(names...) })
}

// newNames have the form of the group's own, which leaves room for four characters. They follow
// from the token, so that a repeat of a request that does not show collides with it even if its ID is forgotten.
func newNames(base string, seen managed.Members, growth managed.Growth) []string {
	const suffixes = 36 * 36 * 36 * 36
	taken := sets.New[string]()
	for _, m := range seen.Machines {
		taken.Insert(m.Name)
	}
	var names []string
	sum := sha256.Sum256([]byte(growth.Token))
	for n := uint64(binary.BigEndian.Uint32(sum[:])); len(names) < growth.To-growth.From; n++ {
		if name := fmt.Sprintf("%s-%04s", base, strconv.FormatUint(n%suffixes, 36)); !taken.Has(name) {
			names = append(names, name)
		}
	}
	return names
}

// Delete implements managed.Group.
func (g *group) Delete(ctx context.Context, machines []managed.Machine) error {
	// Skipping those that are going already makes a repeat harmless.
	request := &deleteRequest{SkipInstancesOnValidationError: true}
	var names []string
	for _, m := range machines {
		names = append(names, m.Name)
		request.Instances = append(request.Instances, fmt.Sprintf("zones/%s/instances/%s", g.zone, m.Name))
	}
	operation, err := g.compute.deleteInstances(ctx, g.inZone(g.name), request)
	if err != nil {
		return classify(err)
	}
	return g.conclude(ctx, operation, func(staying sets.Set[string]) bool { return staying.HasAll(names...) })
}

// conclude returns once the group has taken the change on, which is before its instances have followed.
// Google does not promise that a failed operation has changed nothing, so the instances must show that.
func (g *group) conclude(ctx context.Context, operation *compute.Operation, unchanged func(staying sets.Set[string]) bool) error {
	operation, err := g.await(ctx, operation)
	if err != nil {
		// Not classified: whatever stopped the wait says nothing of the operation.
		return fmt.Errorf("wait for the operation: %w", err)
	}
	failure := result(operation)
	if failure == nil {
		return nil
	}
	now, err := g.Members(ctx)
	staying := sets.New[string]()
	for _, m := range now.Machines {
		if !m.Deleting {
			staying.Insert(m.Name)
		}
	}
	if err != nil || !unchanged(staying) {
		// Not wrapped, which leaves the request in doubt.
		return errors.New("the operation failed, but may have changed the group: " + failure.Error())
	}
	return failure
}

func (g *group) inZone(name string) zonal { return zonal{g.project, g.zone, name} }

func (g *group) await(ctx context.Context, operation *compute.Operation) (*compute.Operation, error) {
	// Wait may return early, even at once.
	err := wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (_ bool, err error) {
		if operation.Status != "DONE" {
			operation, err = g.compute.waitFor(ctx, g.inZone(operation.Name))
		}
		return err == nil && operation.Status == "DONE", err
	})
	return operation, err
}
