package scenario

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

// convert publishes an object through the real conversion.
func (c *Cluster) convert(kind string, o kube.Object) {
	var changes events.Changes
	kube.AddAll(&changes, kube.Kinds[slices.IndexFunc(kube.Kinds, func(k kube.Kind) bool { return k.Name == kind })].Convert(o).Facts)
	c.apply(changes)
}

type fields = map[string]any

// custom publishes a custom resource, or with "deleted" its removal.
func (c *Cluster) custom(l *line, kind, field string, spec fields, annotations map[string]string) {
	if l.flag("deleted") {
		c.Remove(field, "default/"+l.name())
		return
	}
	u := &unstructured.Unstructured{Object: fields{"spec": spec}}
	u.SetName(l.name())
	u.SetCreationTimestamp(metav1.NewTime(c.Now.Add(-l.duration("age", "0s")).Std()))
	u.SetAnnotations(annotations)
	c.convert(kind, u)
}

// addTemplate takes the options of a pod. Its claims are ephemeral, and claim=default names no class. With "gone" it removes the template.
func (c *Cluster) addTemplate(l *line) {
	if l.flag("gone") {
		c.Remove(state.PodTemplates.Name, "PodTemplate/default/"+l.name())
		return
	}
	pod := podOf(l)
	for _, class := range l.all("claim") {
		claim := corev1.PersistentVolumeClaimSpec{StorageClassName: &class}
		if class == "default" {
			claim.StorageClassName = nil
		}
		claim.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: l.quantity(l.text("size", "1Gi"))}
		source := &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claim}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: class, VolumeSource: corev1.VolumeSource{Ephemeral: source}})
	}
	c.convert("PodTemplate", &corev1.PodTemplate{
		ObjectMeta: metav1.ObjectMeta{Name: l.name()}, Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
	})
}

// addBuffer reads template=, or of=KIND:NAME; replicas=, percentage= and limit=RESOURCE:AMOUNT; and daily=HOUR, for= and zone=.
func (c *Cluster) addBuffer(l *line) {
	spec, annotations := fields{"limits": l.pairs("limit")}, map[string]string{}
	for _, name := range l.all("template") {
		spec["podTemplateRef"] = fields{"name": name}
	}
	for kind, name := range l.pairs("of") {
		spec["scalableRef"] = fields{"kind": kind, "name": name}
	}
	for _, key := range []string{"replicas", "percentage"} {
		for _, value := range l.all(key) {
			spec[key] = parsed(l, value, strconv.Atoi)
		}
	}
	for _, hour := range l.all("daily") {
		const key = "evenkeel.dev/schedule"
		annotations[key] = "0 " + hour + " * * *"
		annotations[key+"-duration"], annotations[key+"-time-zone"] = l.text("for", ""), l.text("zone", "")
	}
	c.custom(l, "CapacityBuffer", state.CapacityBuffers.Name, spec, annotations)
}

// addQuota reads select=KEY:VALUE and limit=RESOURCE:AMOUNT. With "of-namespace" it is a ResourceQuota.
func (c *Cluster) addQuota(l *line) {
	if name := l.name(); l.flag("of-namespace") {
		spec := corev1.ResourceQuotaSpec{Hard: l.resourceList("limit", "", "")}
		c.convert("ResourceQuota", &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
		return
	}
	spec := fields{"selector": fields{"matchLabels": l.pairs("select")}, "limits": fields{"resources": l.pairs("limit")}}
	c.custom(l, "CapacityQuota", state.CapacityQuotas.Name, spec, nil)
}

// addRequest reads set=TEMPLATE:COUNT, parameter=KEY:VALUE and check.
func (c *Cluster) addRequest(l *line) {
	class, sets := "best-effort-atomic-scale-up", []fields{}
	if l.flag("check") {
		class = "check-capacity"
	}
	for _, set := range l.all("set") {
		name, count, _ := strings.Cut(set, ":")
		sets = append(sets, fields{"podTemplateRef": fields{"name": name}, "count": parsed(l, count, strconv.Atoi)})
	}
	spec := fields{"provisioningClassName": class + ".autoscaling.x-k8s.io", "podSets": sets, "parameters": l.pairs("parameter")}
	c.custom(l, "ProvisioningRequest", state.ProvisioningRequests.Name, spec, nil)
}

// addGang reads min= and within=KEY. The simulated scheduler knows nothing of gangs.
func (c *Cluster) addGang(l *line) {
	spec := fields{"schedulingPolicy": fields{"gang": fields{"minCount": l.number("min", 1)}}}
	for _, key := range l.all("within") {
		spec["schedulingConstraints"] = fields{"topology": []fields{{"key": longKey(key)}}}
	}
	c.custom(l, "PodGroup", state.PodGroups.Name, spec, nil)
}

// joinOthers reads a pod's gang= and consumes=.
func joinOthers(l *line, pod *corev1.Pod) {
	for _, name := range l.all("gang") {
		pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &name}
	}
	for _, name := range l.all("consumes") {
		pod.Annotations["autoscaling.x-k8s.io/consume-provisioning-request"] = name
	}
}

// printRoom prints what a plan would now say of buffers, requests, gangs and quotas.
func (c *Cluster) printRoom(l *line) {
	p := plan.Inquire(c.State, c.Now, false, plan.Options{ScaleUpOnly: true}).Plan
	for _, s := range slices.Concat(p.Buffers, p.Requests, p.Gangs) {
		l.print("%s is %s: %s", strings.TrimPrefix(s.Name, "default/"), s.State, s.Message)
	}
	for _, s := range p.Quotas {
		l.print("%s uses %v", s.Name, s.Used)
	}
	l.orNothing()
}
