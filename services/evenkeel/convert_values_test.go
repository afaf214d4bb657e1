package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

func convertValues(t *testing.T, values string) (converted, notes string, err error) {
	var out, log strings.Builder
	root := newRoot()
	root.SetArgs([]string{"convert-values", "-", "-n", "scaling"})
	root.SetIn(strings.NewReader(values))
	root.SetOut(&out)
	root.SetErr(&log)
	err = root.ExecuteContext(t.Context())
	return out.String(), log.String(), err
}

const eksValues = `autoDiscovery:
  clusterName: shop
  tags: ["kubernetes.io/cluster/{{ .Values.autoDiscovery.clusterName }}"]
awsRegion: eu-west-1
awsSecretAccessKey: hunter2
azureClientID: ""
expanderPriorities: {50: [".*spot.*"]}
podLabels: {team: 7}
replicaCount: 2
rbac: {serviceAccount: {name: scaler, annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::1:role/scaler"}}}
customArgs: [--scale-down-unneeded-time=5m]
extraArgs:
  expander: priority
  balance-similar-node-groups:
  balancing-ignore-label_1: a
  balancing-ignore-label_2: b
  scan-interval: 10s
  scheduler-config-file: /s.yaml
  max-nodes-totl: 9
  max-nodes-total: 1000000
`

func TestChartValuesAreCarriedOverOrNamed(t *testing.T) {
	for _, c := range []struct {
		theirs, ours string
		notes        []string
	}{
		{eksValues, `
expanderPriorities: {"50": [".*spot.*"]}
podLabels: {team: "7"}
extraEnv: {AWS_REGION: eu-west-1}
workloadIdentity: {writer: "arn:aws:iam::1:role/scaler"}
extraArgs: {namespace: scaling, cloud-provider: aws, node-group-auto-discovery: "asg:tag=kubernetes.io/cluster/shop", expander: priority,
  balance-similar-node-groups: "true", balancing-ignore-label: [a, b], max-nodes-total: "1000000", scale-down-unneeded-time: 5m}`,
			[]string{"awsSecretAccessKey: ", "replicaCount: ", "--scan-interval: it has no effect",
				"--max-nodes-totl: evenkeel has no such flag",
				"without --scheduler-config-file", "helm upgrade again", "rbac.serviceAccount.name: "}},
		{`{cloudProvider: clusterapi, clusterAPIMode: kubeconfig-incluster, clusterAPIKubeconfigSecret: shop-kubeconfig,
  autoDiscovery: {clusterName: shop, namespace: fleet, labels: [{tier: 1}]}}`, `
clusterAPI: {workloadKubeconfigSecret: shop-kubeconfig}
extraArgs: {namespace: kube-system, cloud-provider: clusterapi,
  node-group-auto-discovery: "clusterapi:namespace=fleet,clusterName=shop,tier=1"}`, nil},
		{`{cloudProvider: azure, autoscalingGroups: [{name: web, minSize: 1, maxSize: "5"}]}`,
			`extraArgs: {namespace: scaling, cloud-provider: azure, nodes: "1:5:web"}`, []string{"Set extraArgs.cloud-cluster"}},
		{`{cloudProvider: clusterapi, extraEnv: {KUBECONFIG: /mnt/config}, affinity: {podAntiAffinity: {}},
  extraArgs: {expander: "grpc,least-waste", max-node-provision-time: 900, cluster-name: My_Prod, kubeconfig: /mnt/config}}`,
			`extraArgs: {namespace: scaling, cloud-provider: clusterapi}`, []string{
				"another value for --expander", "another value for --max-node-provision-time", "another value for --cluster-name",
				"in place of --kubeconfig", "extraEnv.KUBECONFIG", "affinity.podAntiAffinity: ",
			}},
		{`cloudProvider: hetzner`, `extraArgs: {namespace: scaling, cloud-provider: externalgrpc}`, []string{"Set externalgrpc.address"}},
	} {
		converted, notes, err := convertValues(t, c.theirs)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(must(yaml.YAMLToJSON([]byte(c.ours)))), string(must(yaml.YAMLToJSON([]byte(converted))))); diff != "" {
			t.Errorf("-want +got:\n%s", diff)
		}
		for _, want := range c.notes {
			if !strings.Contains(notes, want) {
				t.Errorf("want %q in:\n%s", want, notes)
			}
		}
		const onlyImage = "To do:\n  Set image.repository to where you have pushed evenkeel's image.\n"
		if strings.Contains(notes, "hunter2") || strings.Contains(notes, "azureClientID") || c.notes == nil && notes != onlyImage {
			t.Errorf("the notes say too much:\n%s", notes)
		}
	}
}

func TestChartValuesAreReadHoweverTheyWereSaved(t *testing.T) {
	want, _, _ := convertValues(t, eksValues)
	asJSON := string(must(yaml.YAMLToJSON([]byte(eksValues))))
	for _, saved := range []string{
		"\ufeff" + eksValues, strings.ReplaceAll(eksValues, "\n", "\r\n"), "---\n---\n" + eksValues + "---\n", asJSON,
		`{"global": {}, "cluster-autoscaler": ` + asJSON + "}",
	} {
		if got, _, err := convertValues(t, saved); err != nil || got != want {
			t.Errorf("%.20q: %v:\n%s", saved, err, got)
		}
	}
	for values, want := range map[string]string{
		"": "holds no values", "extraArgs: {v: [1]}": "extraArgs.v", strings.Repeat("#", 2<<20): "limit of 1 MiB",
	} {
		if _, _, err := convertValues(t, values); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.20q: got %v, want %q", values, err, want)
		}
	}
}
