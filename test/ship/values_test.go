package ship_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/test/harness"
)

func notClusterAPI(rule rbacv1.PolicyRule) bool {
	return !strings.HasSuffix(rule.APIGroups[0], "cluster.x-k8s.io")
}

// mayOnlyRead fails if any of the release's roles has a verb that writes.
func (k *kubelet) mayOnlyRead() {
	k.T.Helper()
	ours := metav1.ListOptions{LabelSelector: "app.kubernetes.io/instance=evenkeel"}
	clusterRoles, err := k.Kube.RbacV1().ClusterRoles().List(k.T.Context(), ours)
	k.Must(err)
	roles, err := k.Kube.RbacV1().Roles("").List(k.T.Context(), ours)
	k.Must(err)
	var verbs []string
	for _, role := range clusterRoles.Items {
		roles.Items = append(roles.Items, rbacv1.Role{Rules: role.Rules})
	}
	for _, role := range roles.Items {
		for _, rule := range role.Rules {
			verbs = append(verbs, rule.Verbs...)
		}
	}
	k.Must(harness.Equal(slices.Compact(slices.Sorted(slices.Values(verbs))), []string{"get", "list", "watch"}))
}

func TestValuesAreRenderedOrRefused(t *testing.T) {
	h := newHost(&harness.Cluster{T: t})
	h.run(nil, "helm", "lint", "--strict", chart)
	const discovery = ", extraArgs: {node-group-auto-discovery: 'clusterapi:clusterName=shop'}"
	// A text after ! must be absent.
	for values, wants := range map[string][]string{
		"dryrun: true":               {"additional properties 'dryrun' not allowed"},
		"extraArgs: {dry_run: true}": {"set dryRun instead"},
		"nats: {replicas: 3}, persistence: {enabled: false}": {"needs persistence.enabled"},
		"options: {target: deployment/dns}":                  {"must be given together"},
		"clusterAPI: {workloadKubeconfigSecret: shop}":       {"set extraArgs.node-group-auto-discovery"},
		"clusterAPI: {workloadKubeconfigSecret: shop}" + discovery: {
			"--kubeconfig=/etc/evenkeel/workload/value", "--clusterapi-cloud-config-authoritative", "machinedeployments/scale",
			"!pods/eviction", "!kind: CustomResourceDefinition",
		},
		"clusterAPI: {workloadKubeconfigSecret: s, kubeconfigKey: relative}" + discovery: {"--kubeconfig=/etc/evenkeel/workload/relative"},
		"clusterAPI: {managementKubeconfigSecret: m, kubeconfigKey: k}" + discovery:      {"--cloud-config=/etc/evenkeel/management/k"},
		"clusterAPI: {managementKubeconfigSecret: m}" + discovery:                        {"pods/eviction", "!machinedeployments"},
		"nats: {url: 'tls://a:1,tls://b:2', existingSecret: mine, caSecret: ca}": {
			"tls://planner:$(NATS_PASSWORD)@a:1,tls://planner:$(NATS_PASSWORD)@b:2", "--nats-tls-ca=", "!kind: Secret", "!nats-server",
		},
		"extraArgs: {cloud-provider: gke}": {"needs extraArgs.cloud-cluster"},
		"workloadIdentity: {writer: w}":    {"needs extraArgs.cloud-provider"},
		"extraArgs: {cloud-provider: azure, cloud-cluster: c}, workloadIdentity: {writer: w, reader: r}": {
			`client-id: "w"`, `client-id: "r"`, `azure.workload.identity/use: "true"`, "--cloud-ledger=kube-system/evenkeel-ledger",
			"!cluster.x-k8s.io",
		},
		"extraArgs: {cloud-provider: gke, cloud-cluster: c}, workloadIdentity: {writer: w, reader: r}, dryRun: true": {
			`iam.gke.io/gcp-service-account: "r"`, `!: "w"`, "!azure", "!- update",
		},
		"extraArgs: {cloud-provider: aws}": {"needs extraArgs.node-group-auto-discovery"},
		"extraArgs: {cloud-provider: aws, nodes: '0:1:a'}, workloadIdentity: {writer: w, reader: r}": {
			`eks.amazonaws.com/role-arn: "w"`, `eks.amazonaws.com/role-arn: "r"`, "--cloud-ledger=", "!--cloud-config", "!cluster.x-k8s.io",
		},
		"extraArgs: {cloud-provider: externalgrpc}": {"must be given together"},
		"extraArgs: {cloud-provider: externalgrpc}, externalgrpc: {address: 'a:1', tlsSecret: s}": {
			"--cloud-config=/etc/evenkeel/externalgrpc/config.yaml", `address: "a:1"`, "cacert: /etc/evenkeel/externalgrpc-tls/ca.crt",
			"mountPath: /etc/evenkeel/externalgrpc-tls", `"secretName":"s"`, "name: evenkeel-externalgrpc",
		},
		"crds: {enabled: true}":                             {"name: computeclasses.", "capacitybuffers/status", "!name: capacitybuffers."},
		"crds: {autoscaling: true}":                         {"name: computeclasses.", "name: capacitybuffers.", "!s.apps.kruise.io"},
		"groupCreation: {enabled: false}":                   {"!bootstrap.", "!--catalogue"},
		"groupCreation: {enabled: true}":                    {"bootstrap.cluster.x-k8s.io"},
		"groupCreation: {enabled: true}, dryRun: true":      {"!bootstrap."},
		"extraArgs: {node-autoprovisioning-enabled: true}":  {"bootstrap.cluster.x-k8s.io"},
		"extraArgs: {node_autoprovisioning_enabled: false}": {"!bootstrap."},
		"catalogue: {content: abc}":                         {"--catalogue=/etc/evenkeel/catalogue/catalogue", `"YWJj"`},
		"catalogue: {existingConfigMap: mine}":              {`{"name":"mine"}`, "!evenkeel-catalogue"},
		"extraArgs: {catalogue: types.json}":                {"set catalogue.content"},
		"extraArgs: {scale-down-uneeded-time: 5m}":          {"extraArgs.scale-down-uneeded-time: there is no such flag"},
		"expanderPriorities: {50: ['.*spot.*']}": {
			`50: [".*spot.*"]`, "name: cluster-autoscaler-priority-expander, namespace: kube-system",
		},
		"podLabels: {team: a, app.kubernetes.io/name: mine}": {"team: a", "!mine"},
		"priorityClassName: ''":                              {"!ResourceQuota"},
		"nats: {url: 'nats://a:1'}":                          {`value: "nats://a:1"`, "!NATS_PASSWORD", "!PersistentVolumeClaim"},
		"extraArgs: {status-taint_1: a, status-taint_2: b}":  {"--status-taint=a", "--status-taint=b"},
		"extraArgs: {namespace: scaling}":                    {"namespace: scaling", "!namespace: kube-system"},
		"extraEnv: {CAPI_GROUP: machine.example}":            {"infrastructure.machine.example", "!cluster.x-k8s.io"},
		"services: {subsets: {replicas: 0}}":                 {"!controllerrevisions", "!evenkeel-subsets"},
		"monitoring: {serviceMonitor: true, alerts: true, dashboard: true, labels: {release: p}}": {
			"kind: ServiceMonitor", `job="evenkeel-metrics",namespace="evenkeel"`, `grafana_dashboard: "1"`, "release: p",
		},
	} {
		out, err := h.try(nil, "helm", "template", "evenkeel", chart, "-n", namespace, "-f", h.valuesFile("{"+values+"}"))
		for _, want := range wants {
			if text, absent := strings.CutPrefix(want, "!"); strings.Contains(fmt.Sprint(out, err), text) == absent || absent && err != nil {
				t.Errorf("%s: want %q; error: %v", values, want, err)
			}
		}
	}
}
