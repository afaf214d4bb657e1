// Package chartvalues turns the values of Cluster Autoscaler's Helm chart into those of evenkeel's.
package chartvalues

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Ours is the values of evenkeel's chart that a conversion sets.
type Ours struct {
	forPods

	ClusterName        string                `json:"clusterName,omitempty"`
	ExtraArgs          map[string]flagValues `json:"extraArgs"`
	ExtraEnv           map[string]scalar     `json:"extraEnv,omitempty"`
	ExpanderPriorities json.RawMessage       `json:"expanderPriorities,omitempty"`
	ClusterAPI         struct {
		Workload string `json:"workloadKubeconfigSecret,omitempty"`
	} `json:"clusterAPI,omitzero"`
	WorkloadIdentity struct {
		Writer scalar `json:"writer"`
	} `json:"workloadIdentity,omitzero"`
	Monitoring struct {
		ServiceMonitor bool              `json:"serviceMonitor"`
		Labels         map[string]scalar `json:"labels,omitempty"`
	} `json:"monitoring,omitzero"`
}

// Result is our values, and what they lack.
type Result struct {
	Values Ours
	// LeftOut has a sentence for each key or flag that was not carried over, and ToDo the steps that remain.
	LeftOut, ToDo []string
}

func (r *Result) leaveOut(key, why string) { r.LeftOut = append(r.LeftOut, key+": "+why) }

func (r *Result) ask(format string, args ...any) {
	r.ToDo = append(r.ToDo, fmt.Sprintf(format, args...))
}

// Convert needs the namespace of Cluster Autoscaler's release, and the flags that `evenkeel run` takes.
func Convert(theirs *Theirs, namespace string, flags *pflag.FlagSet) Result {
	r := Result{Values: Ours{forPods: theirs.forPods, ExtraArgs: map[string]flagValues{}, ExtraEnv: maps.Clone(theirs.ExtraEnv)}}
	if theirs.ClusterAPIMode == "kubeconfig-incluster" {
		namespace = cmp.Or(theirs.ClusterAPINamespace, "kube-system")
	}
	args := arguments{&r, flags}
	args.add("namespace", namespace)
	args.addProvider(theirs)
	args.addGiven(theirs)
	r.carryIdentity(theirs)
	if r.Values.Affinity.PodAntiAffinity != nil {
		r.Values.Affinity.PodAntiAffinity = nil
		r.leaveOut("affinity.podAntiAffinity", "it would keep all of evenkeel's services apart, and not only the replicas of one")
	}
	if _, set := r.Values.ExtraEnv["KUBECONFIG"]; set {
		delete(r.Values.ExtraEnv, "KUBECONFIG")
		r.ask("Name the Secret behind extraEnv.KUBECONFIG under clusterAPI, or evenkeel will work on the cluster that it runs in.")
	}
	if theirs.ServiceMonitor.Enabled {
		r.Values.Monitoring.ServiceMonitor, r.Values.Monitoring.Labels = true, theirs.ServiceMonitor.Selector
	}
	if !isEmpty(theirs.ExpanderPriorities) {
		r.Values.ExpanderPriorities = theirs.ExpanderPriorities
		r.ask("Run helm upgrade again once Cluster Autoscaler is uninstalled: its release takes the priority expander's ConfigMap with it.")
	}
	r.ask("Set image.repository to where you have pushed evenkeel's image.")
	r.nameTheRest("", theirs.given)
	return r
}

// nameTheRest lists what is set and not carried over. It looks into the keys of which only a part is.
func (r *Result) nameTheRest(prefix string, given map[string]json.RawMessage) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		key := prefix + name
		inPart := slices.ContainsFunc(carried, func(c string) bool { return strings.HasPrefix(c, key+".") })
		var members map[string]json.RawMessage
		switch {
		case slices.Contains(carried, key) || isEmpty(given[name]) && key != "rbac.create":
		case inPart && json.Unmarshal(given[name], &members) == nil:
			r.nameTheRest(key+".", members)
		default:
			r.leaveOut(key, whyLeftOut(key))
		}
	}
}

var identityAnnotations = []string{"eks.amazonaws.com/role-arn", "azure.workload.identity/client-id", "iam.gke.io/gcp-service-account"}

func (r *Result) carryIdentity(theirs *Theirs) {
	annotations := theirs.RBAC.ServiceAccount.Annotations
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if !slices.Contains(identityAnnotations, key) {
			r.leaveOut("rbac.serviceAccount.annotations."+key, "the chart sets only the cloud's identity on its service accounts")
			continue
		}
		r.Values.WorkloadIdentity.Writer = annotations[key]
		r.ask("Let the service accounts evenkeel-watcher and evenkeel-actuator use %s, with the rights on your cloud's page.",
			annotations[key])
	}
}

func isEmpty(value json.RawMessage) bool {
	return slices.Contains([]string{"", "null", `""`, "{}", "[]", "false"}, string(value))
}

// carried are the keys that Theirs reads.
var carried = strings.Fields(`affinity autoDiscovery autoscalingGroups autoscalingGroupsnamePrefix awsRegion cloudProvider
	clusterAPIConfigMapsNamespace clusterAPIKubeconfigSecret clusterAPIMode customArgs expanderPriorities extraArgs extraEnv
	nodeSelector podAnnotations podLabels priorityClassName rbac.serviceAccount.annotations
	serviceMonitor.enabled serviceMonitor.selector tolerations`)

func whyLeftOut(key string) string {
	switch key {
	case "image":
		return "that is Cluster Autoscaler's image; set image.repository to your build of evenkeel"
	case "replicaCount", "resources", "vpa":
		return "each service has its own replicas and resources, under services"
	case "awsAccessKeyID", "awsSecretAccessKey", "azureClientID", "azureClientSecret", "azureTenantID", "envFromSecret", "extraEnvSecrets":
		return "the chart takes no keys; give the pods an identity with workloadIdentity"
	case "azureResourceGroup", "azureSubscriptionID":
		return "extraArgs.cloud-cluster names the cluster, by its resource ID"
	case "podDisruptionBudget", "securityContext", "containerSecurityContext", "service", "updateStrategy":
		return "the chart sets this for each of its services"
	case "rbac.create", "rbac.serviceAccount.name", "rbac.serviceAccount.create":
		return "the chart always makes a service account and roles for each of its services"
	case "prometheusRule":
		return "monitoring.alerts installs evenkeel's own alerts"
	}
	return "the chart has no such setting"
}
