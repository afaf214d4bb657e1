package ship_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/test/harness"
)

const (
	safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// onHost keeps the release off simulated nodes, as sandbox.enabled does by itself.
	onHost = "nodeSelector: {kubernetes.io/hostname: " + realNode + "}\n"
)

func TestTheServicesScaleABareClusterAndOutliveAnUpgrade(t *testing.T) {
	k := newKubelet(harness.Bare(t))
	k.install("sandbox: {enabled: true}")
	k.Must(harness.Equal(k.pods("nats")[0].Annotations[safeToEvict], "false"))
	k.scales()
	k.audits(k.auditorURL())
	k.showsPage("status")
	k.servesWhatIsMonitored()
	k.mayOnlySupersedePods()
	k.Eventually("a quota covers every critical pod, as GKE demands", func() error {
		used := k.kubectl("-n", namespace, "get", "resourcequota", "evenkeel-critical-pods", "-o", "jsonpath={.status.used.pods}")
		return harness.Equal(used, fmt.Sprint(len(k.pods(""))))
	})

	k.kubectl("-n", namespace, "scale", "deployment", "evenkeel-nats", "--replicas=0")
	k.Eventually("the bus has stopped", func() error {
		for _, pod := range k.pods("nats") {
			return errors.Join(k.sync(&pod), errors.New("it has not"))
		}
		return nil
	})
	k.Must(os.Truncate(filepath.Join(k.folder("evenkeel-log"), "jetstream/evenkeel/streams/evenkeel-default/meta.sum"), 0))
	k.kubectl("-n", namespace, "scale", "deployment", "evenkeel-nats", "--replicas=1")
	k.settle()
	history := k.run(nil, "evenkeel", "audit", "--nats-url", k.auditorURL())
	k.Must(errors.Join(holds(history, "applied: grow"), holds(history, "the log was repaired")))

	passwords, actuator := fmt.Sprint(k.secret("evenkeel-bus"), k.secret("evenkeel-auditor")), k.pods("actuator")[0].UID
	k.install(`
sandbox: {enabled: true}
nats: {replicas: 3}
services: {planner: {replicas: 2}}
extraArgs: {record-duplicated-events: true}`)
	k.Must(harness.Equal(fmt.Sprint(k.secret("evenkeel-bus"), k.secret("evenkeel-auditor")), passwords))
	if k.pods("actuator")[0].UID == actuator || len(k.pods("nats")) != 3 || k.pods("nats")[0].Annotations[safeToEvict] != "" {
		t.Fatal("want a new actuator, and three servers that may move")
	}
	k.scales()
	k.audits(k.auditorURL())
	k.wasRefusedNothing()

	k.helm("uninstall", "evenkeel")
	k.settle()
	_, err := k.Dynamic.Resource(united).Namespace(harness.Namespace).Get(t.Context(), "shop", metav1.GetOptions{})
	k.Must(err)
	k.WaitRunning("shop", 6)
}

func TestASinglePodScalesThroughAManagementKubeconfigAndKeepsItsLog(t *testing.T) {
	k := newKubelet(harness.New(t))
	k.ApplyFiles("deploy/examples/groups.yaml")
	management := k.KubeconfigFor("management", slices.DeleteFunc(harness.AutoscalerRules(), notClusterAPI)...)
	k.kubectl("-n", namespace, "create", "secret", "generic", "management", "--from-file=value="+management)
	const values = onHost + "mode: single\nclusterAPI: {managementKubeconfigSecret: management}"
	k.install(values)
	k.Must(harness.Equal(k.pods("single")[0].Annotations[safeToEvict], "false"))
	k.scales()

	k.wasRefusedNothing()
	k.started = nil // uninstalling takes that pod's rights before it ends
	k.helm("uninstall", "evenkeel")
	k.settle()
	k.install(values)
	url := "nats://" + k.address(k.pods("single")[0].Name, "4222")
	k.Must(holds(k.run(nil, "evenkeel", "audit", "--nats-url", url), "applied: grow"))
	k.audits(url)
	k.showsPage("single")
	k.wasRefusedNothing()
}

func TestAnInstallFailsAtOnceWhereNoVolumeCanBeHad(t *testing.T) {
	k := newKubelet(harness.Bare(t))
	k.kubectl("delete", "storageclass", "disks")
	expect := func(want, values string) {
		t.Helper()
		out, err := k.try(nil, "helm", "install", "evenkeel", chart, "-n", namespace, "--kubeconfig", k.Kubeconfig,
			"--dry-run=server", "-f", k.valuesFile(values))
		k.Must(holds(fmt.Sprint(out, err), want))
	}
	const installs, lacks = "evenkeel is installed", "the log needs a volume"
	expect("the cluster has no default StorageClass", "")
	expect(installs, "persistence: {enabled: false}")
	k.Apply("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner}")
	expect(lacks, "{mode: single, persistence: {storageClass: local}}")
	k.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: one},
		spec: {storageClassName: local, capacity: {storage: 4Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /log}}}`)
	expect(installs, "persistence: {storageClass: local}")
	expect(lacks, "{persistence: {storageClass: local}, nats: {replicas: 3}}")
}

// This is docs/migration.md, on a bus with the user's own passwords.
func TestADryRunChangesNothingAndThenTakesOverThroughTheLease(t *testing.T) {
	k := newKubelet(harness.New(t))
	k.ApplyFiles("deploy/examples/groups.yaml")
	passwords := map[string]string{}
	for user := range strings.FieldsSeq("watcher grouper planner actuator proportional subsets auditor") {
		passwords[user] = "1e9-" + user
	}
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: "cluster-autoscaler", Namespace: "kube-system"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("the-other"), LeaseDurationSeconds: new(int32(3600))},
	}
	k.Create(lease, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "mine", Namespace: namespace}, StringData: passwords})
	const values = onHost + "nats: {existingSecret: mine}"
	k.install(values, "--set", "dryRun=true")
	k.mayOnlyRead()
	url := k.resolve("nats://auditor:1e9-auditor@evenkeel-nats.evenkeel.svc:4222")
	audit := k.Exec(k.isolated(), k.Binary(), "audit", "--follow", "--nats-url", url)
	for _, example := range []string{"web", "proportional", "united-deployment"} {
		k.ApplyFiles("deploy/examples/" + example + ".yaml")
	}
	k.Create(harness.Node("one", "1", "1Gi", nil), harness.Node("two", "1", "1Gi", nil))
	for _, decision := range []string{"not-applied: grow", "Deployment/default/dns", "UnitedDeployment/default/shop"} {
		audit.WaitFor(decision)
	}
	k.audits(url)
	k.Must(harness.Equal([]int{k.replicas("dns"), len(k.Pods("shop"))}, []int{1, 0}))
	k.wasRefusedNothing()

	k.install(values)
	k.Consistently(time.Second, "nothing grows while the other holds the Lease", func() error { return harness.Equal(k.Sizes(), level(0)) })
	k.Delete(lease)
	k.WaitRunning("web", 6)

	k.install(values, "--set", "extraArgs.scale-down-unneeded-time=1h")
	k.Scale("web", 0)
	k.Eventually("unneeded nodes are marked", func() error { return holds(k.marks(), "evenkeel.dev/unneeded") })
	k.install(values, "--set", "extraArgs.scale-down-enabled=false,extraArgs.max-bulk-soft-taint-count=0")
	k.Eventually("the marks are gone", func() error { return harness.Equal(k.marks(), "") })
	k.kubectl("-n", namespace, "scale", "deployment", "evenkeel-actuator", "--replicas=0")
	k.settle()
	left := k.kubectl("-n", "kube-system", "get", "--ignore-not-found",
		"lease/cluster-autoscaler", "configmap/cluster-autoscaler-status", "-o", "jsonpath={..holderIdentity}{..data}")
	k.Must(harness.Equal(left, ""))
	k.Must(harness.Equal(k.marks(), ""))
}

func TestTheProportionalChartsValuesScaleATarget(t *testing.T) {
	k := newKubelet(harness.New(t))
	k.Create(harness.Deployment("coredns", 1, "10m"), harness.Node("web", "1", "1Gi", map[string]string{"pool": "web"}))
	k.install(onHost + `
mode: proportional
config: {ladder: {nodesToReplicas: [[1, 3], [2, 9]]}}
options: {target: deployment/coredns, namespace: default, nodeLabels: {pool: web}, pollPeriodSeconds: 1, logToStdErr: true}`)
	k.waitReplicas("coredns", 3)
	k.Must(harness.Equal(len(k.pods("")), 1))
	k.wasRefusedNothing()
	k.started = nil // the upgrade takes that pod's rights before it ends

	k.ApplyFiles("deploy/examples/proportional.yaml")
	k.Create(harness.Node("third", "1", "1Gi", nil))
	k.install(onHost + "mode: proportional")
	k.waitReplicas("dns", 2)
	k.wasRefusedNothing()
}

// marks lists what evenkeel has put on the nodes.
func (k *kubelet) marks() string {
	var marks []string
	for _, node := range k.Nodes("") {
		marks = slices.AppendSeq(marks, maps.Keys(node.Annotations))
		for _, taint := range node.Spec.Taints {
			marks = append(marks, taint.Key)
		}
	}
	return strings.Join(slices.DeleteFunc(marks, func(key string) bool {
		return !strings.HasPrefix(key, "evenkeel.dev/") && !strings.HasSuffix(key, "ClusterAutoscaler")
	}), " ")
}
