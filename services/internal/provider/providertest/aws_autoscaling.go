package providertest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// awsMessages are how a scaling activity words each code.
var awsMessages = map[string]string{
	"InsufficientInstanceCapacity": "We currently do not have sufficient m5.xlarge capacity in the Availability Zone you requested.",
	"VcpuLimitExceeded":            "You have requested more vCPU capacity than your current vCPU limit of 32 allows.",
}

func (g *Group) desired() int { return len(g.Staying()) + g.Missing }

func (g *Group) most() int { return cmp.Or(g.Max, 1000) }

// awsTags has those that EKS adds. It gives an Auto Scaling group none of the node group's own.
func awsTags(g *Group) map[string]string {
	tags := map[string]string{}
	if !g.Created || g.SelfManaged {
		maps.Copy(tags, g.Tags)
	}
	cluster := cmp.Or(g.Cluster, EKSCluster)
	if !g.Created || !g.SelfManaged {
		tags["kubernetes.io/cluster/"+cluster], tags["aws:cloudformation:stack-name"] = "owned", "nodes"
	}
	if !g.SelfManaged {
		tags["eks:cluster-name"], tags["eks:nodegroup-name"] = cluster, g.Name()
		tags["k8s.io/cluster-autoscaler/enabled"], tags["k8s.io/cluster-autoscaler/"+cluster] = "true", "owned"
	} else if !g.Created {
		tags["k8s.io/cluster-autoscaler/node-template/label/pool"] = g.Pool
	}
	return tags
}

func (c awsCall) selects(g *Group) bool {
	tags := awsTags(g)
	for i, name := range c.list("Filters.member.%d.Name") {
		values := c.list(fmt.Sprint("Filters.member.", i+1, ".Values.member.%d"))
		key, byValue := strings.CutPrefix(name, "tag:")
		hasKey := func(key string) bool { _, has := tags[key]; return has }
		if byValue && !slices.Contains(values, tags[key]) || !byValue && !slices.ContainsFunc(values, hasKey) {
			return false
		}
	}
	names := c.list("AutoScalingGroupNames.member.%d")
	return len(names) == 0 || slices.Contains(names, groupName(g))
}

func (a *AWS) describeGroups(c awsCall) (string, *refusal) {
	if c.number("MaxRecords") > 100 || len(c.list("AutoScalingGroupNames.member.%d")) > cmp.Or(c.number("MaxRecords"), 50) {
		return "", invalid("Too many records or names")
	}
	var all []string
	for _, g := range a.shown() {
		if c.selects(g) && (g.SelfManaged || g.holdsMachines()) {
			all = append(all, groupXML(g))
		}
	}
	page, next := a.page(all, c.form.Get("NextToken"))
	return element("AutoScalingGroups", page...) + text("NextToken", next), nil
}

func groupXML(g *Group) string {
	var tags, instances, zones []string
	all := awsTags(g)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		tags = append(tags, element("member", text("Key", key), text("Value", all[key]), text("PropagateAtLaunch", true)))
	}
	template := text("LaunchTemplateId", "lt-"+g.inherited())
	for _, m := range g.Machines {
		state := "Pending"
		if m.Deleting {
			state = "Terminating:Wait"
		} else if m.Running {
			state = "InService"
		}
		instances = append(instances, element("member", text("InstanceId", InstanceID(m.Name)), text("LifecycleState", state),
			text("AvailabilityZone", AWSRegion+m.zoneIn(g)), element("LaunchTemplate", template, text("Version", 1))))
	}
	for _, zone := range g.Zone {
		zones = append(zones, text("member", AWSRegion+string(zone)))
	}
	settings := g.Settings
	if !strings.Contains(settings, "<MixedInstancesPolicy>") && !strings.Contains(settings, "<LaunchTemplate>") {
		onDemand := map[bool]int{false: 100}[g.Spot]
		settings += element("MixedInstancesPolicy", element("InstancesDistribution", text("OnDemandPercentageAboveBaseCapacity", onDemand)),
			element("LaunchTemplate", element("LaunchTemplateSpecification", template, text("Version", 1+g.Updates)),
				element("Overrides", element("member", text("InstanceType", g.size().AWS)))))
	}
	if g.operation == deletingPool {
		settings += text("Status", "Delete in progress")
	}
	return element("member", text("AutoScalingGroupName", groupName(g)), text("MinSize", 0), text("MaxSize", g.most()),
		text("DesiredCapacity", g.desired()), text("VPCZoneIdentifier", "subnet-"+g.Zone), settings,
		element("AvailabilityZones", zones...), element("Instances", instances...), element("Tags", tags...))
}

func (a *AWS) describeActivities(c awsCall) (string, *refusal) {
	var all []string
	activity := func(at time.Time, status, description, message string) {
		all = append(all, element("member", text("StartTime", at.UTC().Format(time.RFC3339Nano)), text("StatusCode", status),
			text("Description", description), text("StatusMessage", message)))
	}
	// Activities do not lag with the groups.
	for _, g := range a.Groups() {
		if groupName(g) != c.form.Get("AutoScalingGroupName") {
			continue
		}
		if !g.FailedAt.IsZero() && g.FailedAt.Before(time.Now()) {
			message := awsMessages[g.failure] + " Launching EC2 instance failed."
			activity(g.FailedAt, "Failed", "Launching a new EC2 instance.  Status Reason: "+message, message)
		}
		for _, m := range slices.Backward(g.Machines) {
			activity(m.since, "Successful", "Launching a new EC2 instance: "+InstanceID(m.Name), "")
		}
	}
	return element("Activities", all[:min(len(all), 100)]...), nil
}

// change edits the group that a call names.
func (a *AWS) change(name string, edit func(*Group) (string, *refusal)) (string, *refusal) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.advance()
	for _, g := range a.groups {
		if groupName(g) == name || slices.ContainsFunc(g.Machines, func(m Machine) bool { return InstanceID(m.Name) == name }) {
			return edit(g)
		}
	}
	return "", invalid("%s not found", name)
}

// boot adds as many machines as the zone has.
func (w *World) boot(g *Group, zone string, count int) (names []string) {
	for range count {
		if g.Fault != "" && (g.FaultyZone == "" || g.FaultyZone == zone) {
			if g.Stock == 0 {
				break
			}
			g.Stock--
		}
		names = append(names, w.cloud.machineName(g, g.Bought))
		g.Machines = append(g.Machines, Machine{Name: names[len(names)-1], Serial: g.Bought, Zone: zone, since: time.Now()})
		g.Bought++
	}
	return names
}

// launchMissing is AWS's retry, which never gives up.
func (a *AWS) launchMissing() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, g := range a.groups {
		g.Missing -= len(a.boot(g, g.Zone[:1], g.Missing))
	}
}

func (a *AWS) setCapacity(c awsCall) (string, *refusal) {
	return a.change(c.form.Get("AutoScalingGroupName"), func(g *Group) (string, *refusal) {
		if c.number("DesiredCapacity") > g.most() {
			return "", invalid("New SetDesiredCapacity value is above max value %d", g.most())
		}
		g.Writes++
		a.aim(g, c.number("DesiredCapacity"))
		return "", nil
	})
}

// aim ends the oldest machines if there are too many, drained or not.
func (a *AWS) aim(g *Group, desired int) {
	staying, before := g.Staying(), g.desired()
	if over := len(staying) - desired; over > 0 {
		g.end(staying[:over])
		g.Undrained += over
	}
	g.Missing = max(desired-len(staying), 0)
	if g.Missing -= len(a.boot(g, g.Zone[:1], g.Missing)); g.Missing > 0 && desired > before {
		g.FailedAt, g.failure = time.Now().Add(operationTime), g.Fault
	}
}

func (g *Group) end(names []string) {
	for i, m := range g.Machines {
		if slices.Contains(names, m.Name) && !m.Deleting {
			g.Machines[i].Deleting, g.Machines[i].since = true, time.Now()
		}
	}
}

// launchResult is what a client token stands for.
type launchResult struct{ request, result string }

func (a *AWS) launch(c awsCall) (string, *refusal) {
	a.state.Lock()
	defer a.state.Unlock()
	token, count := c.form.Get("ClientToken"), c.number("RequestedCapacity")
	if earlier, known := a.launches[token]; known && earlier.request != string(c.body) {
		return "", &refusal{http.StatusBadRequest, "IdempotentParameterMismatch", "The token was used with other parameters"}
	} else if known {
		return earlier.result, nil
	}
	return a.change(c.form.Get("AutoScalingGroupName"), func(g *Group) (result string, _ *refusal) {
		zone := strings.TrimPrefix(c.form.Get("AvailabilityZones.member.1"), AWSRegion)
		switch {
		case count < 1 || count > 100 || len(token) > 64 || len(zone) != 1 || !strings.Contains(g.Zone, zone):
			return "", invalid("The request is not valid")
		case g.desired()+count > g.most():
			return "", invalid("The requested capacity exceeds the Maximum Size")
		case strings.Contains(g.Settings, "WarmPool"):
			return "", &refusal{http.StatusBadRequest, "UnsupportedOperation", "The group has a warm pool"}
		}
		g.Writes++
		var ids []string
		for _, name := range a.boot(g, zone, count) {
			ids = append(ids, text("member", InstanceID(name)))
		}
		if result = element("Instances", element("member", element("InstanceIds", ids...))); len(ids) < count {
			result += element("Errors", element("member", text("ErrorCode", g.Fault), text("ErrorMessage", awsMessages[g.Fault])))
			g.FailedAt, g.failure = time.Now(), g.Fault
		}
		a.launches[token] = launchResult{string(c.body), result}
		return result, nil
	})
}

// terminate lowers the capacity again for an instance that is already going.
func (a *AWS) terminate(c awsCall) (string, *refusal) {
	id := c.form.Get("InstanceId")
	return a.change(id, func(g *Group) (string, *refusal) {
		desired := g.desired()
		if c.form.Get("ShouldDecrementDesiredCapacity") == "true" {
			desired--
		}
		if desired < 0 {
			return "", invalid("Currently, desiredSize equals minSize (0)")
		}
		g.Writes++
		g.end(slices.DeleteFunc(g.Staying(), func(name string) bool { return InstanceID(name) != id }))
		a.aim(g, desired)
		return "", nil
	})
}

func (a *AWS) describeLimits(awsCall) (string, *refusal) {
	return text("MaxNumberOfAutoScalingGroups", 500) + text("NumberOfAutoScalingGroups", len(a.shown())), nil
}

func (a *AWS) createGroup(c awsCall) (string, *refusal) {
	const policy = "MixedInstancesPolicy."
	g := &Group{
		Pool: c.form.Get("AutoScalingGroupName"), Zone: strings.TrimPrefix(c.form.Get("VPCZoneIdentifier"), "subnet-"), SelfManaged: true,
		Max: c.number("MaxSize"), MachineType: c.form.Get(policy + "LaunchTemplate.Overrides.member.1.InstanceType"),
		Spot:      c.form.Get(policy+"InstancesDistribution.OnDemandPercentageAboveBaseCapacity") == "0",
		Inherited: strings.TrimPrefix(c.form.Get(policy+"LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateId"), "lt-"),
		Tags:      map[string]string{},
	}
	for i, key := range c.list("Tags.member.%d.Key") {
		if g.Tags[key] = c.form.Get(fmt.Sprint("Tags.member.", i+1, ".Value")); strings.HasPrefix(key, "aws:") {
			return "", invalid("Tag keys starting with aws: are reserved")
		}
	}
	switch added, code := a.add(g); {
	case code != "":
		return "", &refusal{http.StatusBadRequest, code, awsMessages[code]}
	case !added:
		return "", &refusal{http.StatusBadRequest, "AlreadyExists", "AutoScalingGroup by this name already exists"}
	}
	return "", nil
}

func (a *AWS) deleteGroup(c awsCall) (string, *refusal) {
	return a.change(c.form.Get("AutoScalingGroupName"), func(g *Group) (string, *refusal) {
		if len(g.Machines) > 0 && c.form.Get("ForceDelete") != "true" {
			return "", &refusal{http.StatusBadRequest, "ResourceInUse", "The group still has instances"}
		}
		g.begin(deletingPool)
		return "", nil
	})
}
