package scenario

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

const driver = "disk.example.com"

// podOf reads a pod's spec. It goes through the real conversion, as the watcher's pods do.
func podOf(l *line) *corev1.Pod {
	app := l.text("app", l.name())
	pod := &corev1.Pod{}
	pod.Namespace, pod.Labels, pod.Annotations = l.text("namespace", "default"), l.pairs("label"), l.pairs("annotate")
	pod.Labels["app"] = app
	spec := &pod.Spec
	spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: l.resourceList("wants", "100m", "128Mi")}}}
	if limits := l.resourceList("capped", "", ""); len(limits) > 0 {
		spec.Containers[0].Resources.Limits = limits
	}
	for _, kind := range []string{"sidecar", "init"} {
		for _, cpu := range l.all(kind) {
			container := corev1.Container{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": l.quantity(cpu)}}}
			if kind == "sidecar" {
				container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			}
			spec.InitContainers = append(spec.InitContainers, container)
		}
	}
	spec.NodeSelector, spec.SchedulerName, spec.Priority = l.pairs("select"), l.text("scheduler", ""), new(int32(l.number("priority", 0)))
	for _, key := range l.all("tolerate") {
		toleration := corev1.Toleration{Key: strings.TrimSuffix(key, "*"), Operator: corev1.TolerationOpExists}
		spec.Tolerations = append(spec.Tolerations, toleration)
	}
	if cpu := l.text("pod-cpu", ""); cpu != "" {
		spec.Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": l.quantity(cpu)}}
	}
	if cpu := l.text("pod-limit", ""); cpu != "" {
		spec.Resources = &corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": l.quantity(cpu)}}
	}
	if l.flag("no-requests") {
		spec.Containers[0].Resources.Requests = nil
	}
	if l.flag("never-preempts") {
		spec.PreemptionPolicy = new(corev1.PreemptNever)
	}
	if port := l.number("port", 0); port > 0 {
		spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: int32(port), Protocol: corev1.ProtocolTCP}}
	}
	for _, claim := range l.all("device") {
		spec.ResourceClaims = append(spec.ResourceClaims, corev1.PodResourceClaim{Name: claim, ResourceClaimTemplateName: &claim})
	}
	for _, claim := range l.all("shares-device") {
		spec.ResourceClaims = append(spec.ResourceClaims, corev1.PodResourceClaim{Name: claim, ResourceClaimName: &claim})
	}
	addTopology(l, spec, app)
	joinOthers(l, pod)
	return pod
}

// describeLife reads what has become of a pod: started=AGO, deleted=GRACE, unstarted and unready.
func (c *Cluster) describeLife(l *line, pod *corev1.Pod) {
	pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, &metav1.Time{Time: c.Now.Add(-l.duration("started", "24h")).Std()}
	if l.flag("unstarted") {
		pod.Status.Phase, pod.Status.StartTime = corev1.PodPending, nil
	}
	if l.flag("unready") {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
	}
	if grace := l.duration("deleted", "0s"); grace > 0 {
		pod.DeletionTimestamp = &metav1.Time{Time: c.Now.Add(grace).Std()}
	}
}

// addTopology reads spread=KEY[:SKEW[:DOMAINS]], near=KEY[:APP], apart=KEY[:APP] and prefer=KEY:VALUE.
func addTopology(l *line, spec *corev1.PodSpec, app string) {
	selecting := func(app string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	}
	for _, value := range l.all("spread") {
		key, skew, _ := strings.Cut(value, ":")
		skew, domains, _ := strings.Cut(skew, ":")
		skew, domains = cmp.Or(skew, l.text("skew", "1")), cmp.Or(domains, l.text("domains", "1"))
		spread := corev1.TopologySpreadConstraint{
			TopologyKey: longKey(key), MaxSkew: int32(parsed(l, skew, strconv.Atoi)),
			MinDomains:        new(int32(parsed(l, domains, strconv.Atoi))),
			WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selecting(app), MatchLabelKeys: l.all("match-key"),
		}
		if l.flag("honor-taints") {
			spread.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
		}
		spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, spread)
	}
	terms := func(option string) (all []corev1.PodAffinityTerm) {
		for _, value := range l.all(option) {
			key, other, named := strings.Cut(value, ":")
			if !named {
				other = app
			}
			all = append(all, corev1.PodAffinityTerm{TopologyKey: longKey(key), LabelSelector: selecting(other)})
		}
		return all
	}
	spec.Affinity = &corev1.Affinity{
		PodAffinity:     &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms("near")},
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms("apart")},
		NodeAffinity:    &corev1.NodeAffinity{},
	}
	for key, value := range l.pairs("prefer") {
		wish := corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: "In", Values: []string{value}}},
		}
		preferred := []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: wish}}
		spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = preferred
	}
}

// addPods adds pods that the scheduler has refused, or count of them on each node that on= lists.
func (c *Cluster) addPods(l *line) {
	var changes events.Changes
	spec := podOf(l)
	if kind := l.text("owner", "ReplicaSet"); kind != "none" {
		spec.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: l.text("api", "apps/v1"), Kind: kind, Name: l.name(), Controller: new(true)},
		}
		changes.Controllers = controllersOf(l, spec)
	}
	if spec.Spec.NodeName = l.text("on", ""); spec.Spec.NodeName != "" {
		c.describeLife(l, spec)
	}
	pod, shape, _ := kube.Pod(spec)
	changes.Shapes = []events.Shape{shape}
	c.Scheduler.Vetoes[pod.Owner] = l.flag("shunned")
	pod.SafeToEvict, pod.DoNotDisrupt, pod.LocalVolumes = l.text("safe", ""), pod.DoNotDisrupt || l.flag("do-not-disrupt"), l.all("local")
	pod.Gated, pod.Mirror, pod.Created = l.flag("gated"), l.flag("mirror"), c.Now.Add(-l.duration("age", "24h"))
	pod.NominatedNode, pod.Steered, pod.TooLarge = l.text("nominated", ""), l.flag("steered"), l.flag("too-large")
	for _, pod.Node = range strings.Split(l.text("on", ""), ",") {
		pod.Refused = pod.Node == "" && !pod.Gated && !l.flag("unjudged")
		for range l.number("count", 1) {
			pod.Name = c.Workloads.NewName(shape.Namespace, l.name())
			if pod.Claims = claimsOf(l, pod.Name, &changes); l.flag("ephemeral") {
				pod.EphemeralClaims = new(pod.Claims)
			}
			changes.Pods = append(changes.Pods, pod)
		}
	}
	c.apply(changes)
	for _, added := range changes.Pods {
		c.makeClaims(l, added, &shape)
	}
}

// claimsOf gives a pod a volume of its own for disk=KEY:VALUE, an unbound claim for claim=CLASS,
// and for shares=NAME a volume that all pods with that option mount.
func claimsOf(l *line, pod string, changes *events.Changes) []string {
	var names []string
	add := func(claim events.VolumeClaim) {
		claim.Name, claim.Bytes = pod+"-"+strconv.Itoa(len(names)), l.bytes("size", "0")
		names, changes.VolumeClaims = append(names, claim.Name), append(changes.VolumeClaims, claim)
	}
	for key, value := range l.pairs("disk") {
		changes.Volumes = append(changes.Volumes, events.Volume{
			Name: pod, Driver: driver, NodeAffinity: inZone(key, value), Claim: pod + "-0",
			Class: l.text("storage", ""), Bytes: l.bytes("size", "0"),
		})
		add(events.VolumeClaim{Volume: pod, Class: l.text("storage", "")})
	}
	for _, class := range l.all("claim") {
		add(events.VolumeClaim{Class: class, SelectedNode: l.text("selected", "")})
	}
	for _, name := range l.all("shares") {
		changes.Volumes = append(changes.Volumes, events.Volume{Name: name, Driver: driver, Claim: "default/" + name})
		claim := events.VolumeClaim{Name: "default/" + name, Volume: name, AccessModes: l.all("access")}
		changes.VolumeClaims = append(changes.VolumeClaims, claim)
		names = append(names, "default/"+name)
	}
	return names
}

func (c *Cluster) addDaemon(l *line) {
	pod := podOf(l)
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: l.name()}}
	set.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	c.apply(events.Changes{DaemonSets: []events.DaemonSet{kube.DaemonSet(set)}})
	for _, name := range slices.Sorted(maps.Keys(c.Nodes)) {
		c.Workloads.StartDaemons(name)
	}
}

// deletePods deletes some of a workload's pods, picked at random.
func (c *Cluster) deletePods(l *line) {
	pods := c.PodsOf(l.name())
	c.Random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	for _, pod := range pods[:min(l.number("count", len(pods)), len(pods))] {
		c.Remove(state.FieldPods, pod.Name)
	}
}

// churn has a pod come and go on a node every second, after which the scheduler tries the pending pods again.
func (c *Cluster) churn(l *line) {
	pod := events.Pod{Name: "default/brief", Shape: "brief", Node: l.name()}
	c.apply(events.Changes{Shapes: []events.Shape{{ID: pod.Shape}}, Pods: []events.Pod{pod}})
	c.Remove(state.FieldPods, pod.Name)
	c.After(time.Second, func() { c.churn(l) })
}

// PodsOf returns a workload's pods that are not ending, by name.
func (c *Cluster) PodsOf(workload string) (pods []*state.Pod) {
	for _, pod := range c.Pods {
		if pod.GoneBy == 0 && strings.HasSuffix(pod.Owner, "/"+workload) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *state.Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods
}
