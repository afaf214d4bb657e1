package clusterapi

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"evenkeel.dev/evenkeel/pkg/events"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(spell(text)), &u.Object); err != nil {
		t.Fatal(err)
	}
	return u
}

func copierOf(t *testing.T, model *unstructured.Unstructured, discovery ...string) copier {
	s, err := newScope(Config{Discovery: discovery})
	if err != nil {
		t.Fatal(err)
	}
	return copier{s, events.CreateGroup{
		Name: "new", MachineType: "g", Zone: "z", Max: 7, Placing: true, AttachLimits: map[string]int{"ebs": 25},
		Capacity:   events.Resources{"cpu": 8000, "memory": 32 << 30, "pods": 58, "nvidia.com/gpu": 2},
		TypeLabels: map[string]string{"kubernetes.io/arch": "amd64", "cluster-api/accelerator": "t4"},
		GroupOrigin: events.GroupOrigin{
			Offering: "o", Labels: map[string]string{"team": "ml"}, Taints: []events.Taint{{Key: "team", Value: "ml", Effect: "NoSchedule"}},
		},
	}, s.decode(model.DeepCopy())}
}

func TestACopiedDeploymentBelongsToNobodyElseAndScalesFromZero(t *testing.T) {
	model := parse(t, `
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: old
  namespace: ns
  ownerReferences: [{kind: Cluster, name: shop}]
  labels: {scaled: "yes", app.kubernetes.io/instance: argo, topology.cluster.x-k8s.io/owned: ""}
  annotations:
    {MIN: "2", MAX: "3", REVISION: "4", evenkeel.dev/hourly-price: "1", OPT/scaledownunneededtime: 1m, argocd.argoproj.io/tracking-id: a,
     CAP/cpu: "2", CAP/ephemeral-disk: 100Gi, CAP/labels: "disk=ssd,pool=old,node.kubernetes.io/instance-type=s", CAP/taints: "a:NoExecute"}
spec:
  clusterName: shop
  replicas: 2
  paused: true
  rolloutAfter: "2020-01-01T00:00:00Z"
  selector: {matchExpressions: [{key: checked, operator: Exists}]}
  template:
    metadata: {labels: {checked: old, node.cluster.x-k8s.io/pool: old, topology.cluster.x-k8s.io/deployment-name: old}}
    spec:
      version: v1.34.0
      failureDomain: z
      bootstrap: {configRef: {apiVersion: b/v1beta1, kind: KubeadmConfigTemplate, name: old}}
      infrastructureRef: {apiVersion: i/v1beta1, kind: AWSMachineTemplate, name: old, namespace: ns, uid: u}`)
	want := parse(t, `
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: new
  namespace: ns
  labels: {scaled: "yes", evenkeel.dev/created-group: new, cluster.x-k8s.io/cluster-name: shop, cluster.x-k8s.io/deployment-name: new}
  annotations:
    {MIN: "0", MAX: "7", OPT/scaledownunneededtime: 1m, CAP/cpu: "8", CAP/memory: 32Gi, CAP/maxPods: "58", CAP/ephemeral-disk: 100Gi,
     CAP/gpu-type: nvidia.com/gpu, CAP/gpu-count: "2", CAP/csi-driver: ebs=25, CAP/taints: "a=:NoExecute,team=ml:NoSchedule",
     CAP/labels: "cluster-api/accelerator=t4,disk=ssd,kubernetes.io/arch=amd64,node.kubernetes.io/instance-type=g,team=ml,\
       topology.kubernetes.io/zone=z",
     evenkeel.dev/origin: '{"offering":"o","labels":{"team":"ml"},"taints":[{"key":"team","value":"ml","effect":"NoSchedule"}]}'}
spec:
  clusterName: shop
  replicas: 0
  selector: {matchLabels: {cluster.x-k8s.io/cluster-name: shop, cluster.x-k8s.io/deployment-name: new}}
  template:
    metadata:
      labels: {checked: old, evenkeel.dev/created-group: new, cluster.x-k8s.io/cluster-name: shop, cluster.x-k8s.io/deployment-name: new}
    spec:
      version: v1.34.0
      failureDomain: z
      bootstrap: {configRef: {apiVersion: b/v1beta1, kind: KubeadmConfigTemplate, name: new}}
      infrastructureRef: {apiVersion: i/v1beta1, kind: AWSMachineTemplate, name: new, namespace: ns}`)
	got, err := copierOf(t, model, "clusterapi:scaled=yes").deployment(model, true)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestACopiedTemplateChangesOnlyTheTypeAndTheMarket(t *testing.T) {
	const form = "{apiVersion: i/v1, kind: %s, metadata: {name: old}, spec: {template: {spec: {image: i, %s}}}}"
	for _, test := range []struct {
		kind, model string
		spot        bool
		want        string
	}{
		{"AWSMachineTemplate", "instanceType: s, capacityReservationId: r", true, "instanceType: g, spotMarketOptions: {}"},
		{"AWSMachineTemplate", "instanceType: s, spotMarketOptions: {maxPrice: a}", true, "instanceType: g, spotMarketOptions: {maxPrice: a}"},
		{"AWSMachineTemplate", "instanceType: s, spotMarketOptions: {}, marketType: Spot", false, "instanceType: g"},
		{"AzureMachineTemplate", "vmSize: s", true, "vmSize: g, spotVMOptions: {}"},
		{"GCPMachineTemplate", "instanceType: s, preemptible: true", true, "instanceType: g, provisioningModel: Spot"},
		{"GCPMachineTemplate", "instanceType: s, provisioningModel: Spot", false, "instanceType: g"},
		{"VMTemplate", "instanceType: s, preemptible: true", true, "instanceType: g, preemptible: true"},
	} {
		model := parse(t, fmt.Sprintf(form, test.kind, test.model))
		c := copierOf(t, model)
		c.order.Spot = test.spot
		got, err := c.infrastructure(model)
		if diff := cmp.Diff(parse(t, fmt.Sprintf(form, test.kind, test.want)).Object["spec"], got.Object["spec"]); err != nil || diff != "" {
			t.Error(test, err, diff)
		}
	}
}

func TestKubeadmRegistersTheNewLabelsAndTaints(t *testing.T) {
	const (
		form   = "{apiVersion: b/%s, metadata: {name: old}, spec: {template: {spec: {joinConfiguration: {nodeRegistration: {%s}}}}}}"
		taints = "{key: team, value: ml, effect: NoSchedule}, {key: evenkeel.dev/placing, effect: NoSchedule}"
		labels = "cluster-api/accelerator=t4,team=ml"
	)
	for _, test := range []struct{ version, model, want string }{
		{"v1beta2", "", "taints: [" + taints + "], kubeletExtraArgs: [{name: node-labels, value: '" + labels + "'}]"},
		{
			"v1beta2",
			"taints: [{key: a, effect: NoExecute}], kubeletExtraArgs: [{name: v, value: '2'}, {name: node-labels, value: 'a=b,pool=old'}]",
			"taints: [{key: a, effect: NoExecute}, " + taints + "], " +
				"kubeletExtraArgs: [{name: node-labels, value: 'a=b," + labels + "'}, {name: v, value: '2'}]",
		},
		{
			"v1beta1", "kubeletExtraArgs: {register-with-taints: 'a=b:NoExecute'}",
			"taints: [" + taints + "], kubeletExtraArgs: {node-labels: '" + labels + "', " +
				"register-with-taints: 'a=b:NoExecute,team=ml:NoSchedule,evenkeel.dev/placing=:NoSchedule'}",
		},
	} {
		got := parse(t, fmt.Sprintf(form, test.version, test.model))
		err := copierOf(t, got).register(got)
		if diff := cmp.Diff(parse(t, fmt.Sprintf(form, test.version, test.want)), got); err != nil || diff != "" {
			t.Error(test.model, err, diff)
		}
	}
}
