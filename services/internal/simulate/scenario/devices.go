package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

// deviceDriver is also the name of the class that has all its devices.
func deviceDriver(l *line) string { return l.text("driver", "gpu") + ".example.com" }

// addDevices publishes count devices on each of a list of nodes. Each has a serial number, attribute=NAME:VALUE and taint=KEY.
func (c *Cluster) addDevices(l *line) {
	var changes events.Changes
	for node := range strings.SplitSeq(l.name(), ",") {
		slice := &resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{Driver: deviceDriver(l), NodeName: &node}}
		slice.Name, slice.Spec.Pool = node+"-"+slice.Spec.Driver, resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1}
		for i := range l.number("count", 1) {
			attributes := map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"uuid": {StringValue: new(fmt.Sprint(node, "-", i))}}
			for name, value := range l.pairs("attribute") {
				attributes[resourcev1.QualifiedName(name)] = resourcev1.DeviceAttribute{StringValue: &value}
			}
			device := resourcev1.Device{Name: strconv.Itoa(i), Attributes: attributes}
			for _, key := range l.all("taint") {
				device.Taints = append(device.Taints, resourcev1.DeviceTaint{Key: key, Effect: resourcev1.DeviceTaintEffectNoSchedule})
			}
			slice.Spec.Devices = append(slice.Spec.Devices, device)
		}
		changes.ResourceSlices = append(changes.ResourceSlices, kube.ResourceSlice(slice))
	}
	c.apply(changes)
}

// addClaim adds a template for count devices, or all, with the attributes of where=NAME:VALUE and not those of unless=.
// With or=DRIVER, that driver's will do too. With shared, it adds a claim in place of a template.
func (c *Cluster) addClaim(l *line) {
	driver := deviceDriver(l)
	exact := resourcev1.ExactDeviceRequest{DeviceClassName: driver, Count: int64(l.number("count", 1))}
	if l.flag("all") {
		exact.AllocationMode, exact.Count = resourcev1.DeviceAllocationModeAll, 0
	}
	exact.Selectors = slices.Concat(selectors(driver, "==", l.pairs("where")), selectors(driver, "!=", l.pairs("unless")))
	request, drivers := resourcev1.DeviceRequest{Name: "devices", Exactly: &exact}, []string{driver}
	if other := l.text("or", ""); other != "" {
		drivers, request.Exactly = append(drivers, other+".example.com"), nil
		for i, class := range drivers {
			option := resourcev1.DeviceSubRequest{Name: strconv.Itoa(i), DeviceClassName: class, Count: exact.Count}
			request.FirstAvailable = append(request.FirstAvailable, option)
		}
	}
	var changes events.Changes
	for _, name := range drivers {
		class := events.DeviceClass{Name: name, Selectors: []string{fmt.Sprintf("device.driver == %q", name)}}
		changes.DeviceClasses = append(changes.DeviceClasses, class)
	}
	claim, template := &resourcev1.ResourceClaim{}, &resourcev1.ResourceClaimTemplate{}
	claim.Name, claim.Spec.Devices.Requests = l.name(), []resourcev1.DeviceRequest{request}
	template.Name, template.Spec.Spec = l.name(), claim.Spec
	if l.flag("shared") {
		kube.AddAll(&changes, kube.ConvertClaim(claim).Facts)
	} else {
		kube.AddAll(&changes, kube.ConvertClaimTemplate(template).Facts)
	}
	c.apply(changes)
}

func selectors(driver, operator string, attributes map[string]string) (all []resourcev1.DeviceSelector) {
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		expression := fmt.Sprintf("device.attributes[%q].%s %s %q", driver, name, operator, attributes[name])
		all = append(all, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: expression}})
	}
	return all
}

// makeClaims gives a new pod its claims. If it has a node, each holds the next devices there, as many as holds= says.
func (c *Cluster) makeClaims(l *line, pod events.Pod, shape *events.Shape) {
	for _, source := range shape.DeviceSources {
		var claim events.ResourceClaim
		if template := c.ResourceClaimTemplates[shape.Namespace+"/"+source.Template]; template != nil {
			claim = events.ResourceClaim{Name: pod.Name + "-" + source.Name, Devices: template.Devices, Pod: pod.Name, Entry: source.Name}
		} else if shared := c.ResourceClaims[shape.Namespace+"/"+source.Claim]; shared != nil {
			claim = *shared
		} else {
			continue
		}
		if pod.Node != "" && claim.Allocation == nil {
			claim.Allocation = c.nextDevices(pod.Node, deviceDriver(l), l.number("holds", 1))
		}
		c.apply(events.Changes{ResourceClaims: []events.ResourceClaim{claim}})
	}
}

func (c *Cluster) nextDevices(node, driver string, count int) *events.DeviceAllocation {
	byName := events.Requirement{Key: "metadata.name", Operator: "In", Values: []string{node}}
	allocation := &events.DeviceAllocation{Nodes: []events.NodeTerm{{Fields: []events.Requirement{byName}}}}
	if c.devicesHeld == nil {
		c.devicesHeld = map[string]int{}
	}
	for range count {
		device := events.AllocatedDevice{Driver: driver, Pool: node, Device: strconv.Itoa(c.devicesHeld[node+driver])}
		allocation.Devices = append(allocation.Devices, device)
		c.devicesHeld[node+driver]++
	}
	return allocation
}
