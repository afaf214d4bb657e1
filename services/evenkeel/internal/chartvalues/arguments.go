package chartvalues

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/dropin"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
)

// flagValues repeats a flag. One value is written without a list.
type flagValues []string

func (v flagValues) MarshalJSON() ([]byte, error) {
	if len(v) == 1 {
		return json.Marshal(v[0])
	}
	return json.Marshal([]string(v))
}

// arguments turns the command line that their chart would render into extraArgs.
type arguments struct {
	*Result
	known *pflag.FlagSet
}

// chartsOwn are the flags that our chart takes from other values, or decides itself.
var chartsOwn = map[string]string{
	"address":                               "the chart decides it",
	"clusterapi-cloud-config-authoritative": "clusterAPI.workloadKubeconfigSecret implies it",
}

// fileFlags name files that our chart mounts by itself, once these values name their Secrets.
var fileFlags = map[string]string{
	"kubeconfig":   "clusterAPI.workloadKubeconfigSecret",
	"cloud-config": "clusterAPI.managementKubeconfigSecret, or externalgrpc.address,",
}

func (a arguments) add(name, value string) {
	flag := a.known.Lookup(name)
	ignored, refused := dropin.Why(dropin.NoEffect, name), dropin.Why(dropin.Refused, name)
	switch {
	case flag == nil:
		a.leaveOut("--"+name, "evenkeel has no such flag")
	case strings.Contains(value, "{{"):
		a.ask("Set extraArgs.%s by hand: %s is a template.", name, value)
	case ignored != "":
		a.leaveOut("--"+name, "it has no effect: "+ignored)
	case refused != "" && value != flag.DefValue:
		a.ask("Decide whether you can do without --%s, which is not supported: %s.", name, refused)
	case chartsOwn[name] != "":
		a.leaveOut("--"+name, chartsOwn[name])
	case fileFlags[name] != "":
		a.ask("Set %s in place of --%s, or evenkeel will work on the cluster that it runs in.", fileFlags[name], name)
	default:
		a.carry(name, value)
	}
}

// carry takes over a flag whose value evenkeel accepts.
func (a arguments) carry(name, value string) {
	switch err := a.check(name, value); {
	case err != nil:
		a.ask("Find another value for --%s, which was left out: %v.", name, err)
	case name == "cluster-name":
		a.Values.ClusterName = value
	case name == "namespace" || name == "cloud-provider": // the chart reads these, and takes no list
		a.Values.ExtraArgs[name] = flagValues{value}
	default:
		a.Values.ExtraArgs[name] = append(a.Values.ExtraArgs[name], value)
	}
}

func (a arguments) check(name, value string) error {
	if name == "cluster-name" {
		return bus.CheckName(value)
	}
	if _, err := settings.Parse(events.Settings{Flags: map[string][]string{name: {value}}}); err != nil {
		return err
	}
	return a.known.Set(name, value)
}

func (a arguments) addGiven(theirs *Theirs) {
	for _, key := range slices.Sorted(maps.Keys(theirs.ExtraArgs)) {
		// Their chart drops what follows an underscore, so that a flag can be repeated.
		name, _, _ := strings.Cut(key, "_")
		value := string(theirs.ExtraArgs[key])
		if flag := a.known.Lookup(name); flag != nil {
			value = cmp.Or(value, flag.NoOptDefVal)
		}
		a.add(name, value)
	}
	for _, arg := range theirs.CustomArgs {
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if flag := a.known.Lookup(name); !hasValue && flag != nil {
			if value = flag.NoOptDefVal; value == "" {
				a.ask("Set extraArgs.%s by hand: customArgs gives it without =VALUE.", name)
				continue
			}
		}
		a.add(name, value)
	}
}

const discovery = "node-group-auto-discovery"

func (a arguments) addProvider(theirs *Theirs) {
	provider := cmp.Or(theirs.CloudProvider, "aws")
	switch provider {
	case "aws":
		a.addAWS(theirs)
	case "clusterapi":
		a.addClusterAPI(theirs)
	case "azure":
		if name := theirs.AutoDiscovery.ClusterName; name != "" {
			a.add(discovery, "label:cluster-autoscaler-enabled=true,cluster-autoscaler-name="+name)
		}
		a.ask("Set extraArgs.cloud-cluster to the AKS cluster's resource ID.")
	case "gce":
		for _, g := range theirs.GroupPrefixes {
			a.add(discovery, fmt.Sprintf("mig:namePrefix=%s,min=%s,max=%s", g.Name, &g.Min, &g.Max))
		}
		a.ask("Set extraArgs.cloud-cluster to projects/PROJECT/locations/LOCATION/clusters/NAME.")
	default:
		a.add("cloud-provider", "externalgrpc")
		a.ask("Set externalgrpc.address to a server of Cluster Autoscaler's %s provider, and give that server your node groups.", provider)
		return
	}
	a.add("cloud-provider", provider)
	for _, g := range theirs.Groups {
		a.add("nodes", fmt.Sprintf("%s:%s:%s", &g.Min, &g.Max, g.Name))
	}
}

var clusterNameTemplate = regexp.MustCompile(`\{\{-?\s*\.Values\.autoDiscovery\.clusterName\s*-?\}\}`)

func (a arguments) addAWS(theirs *Theirs) {
	if name := theirs.AutoDiscovery.ClusterName; name != "" {
		tags := theirs.AutoDiscovery.Tags
		if tags == nil {
			tags = []string{"k8s.io/cluster-autoscaler/enabled", "k8s.io/cluster-autoscaler/" + name}
		}
		a.add(discovery, "asg:tag="+clusterNameTemplate.ReplaceAllLiteralString(strings.Join(tags, ","), name))
	}
	if theirs.AWSRegion != "" {
		env := map[string]scalar{"AWS_REGION": scalar(theirs.AWSRegion)}
		maps.Copy(env, a.Values.ExtraEnv)
		a.Values.ExtraEnv = env
	}
}

func (a arguments) addClusterAPI(theirs *Theirs) {
	var terms []string
	if namespace := theirs.AutoDiscovery.Namespace; namespace != "" {
		terms = append(terms, "namespace="+namespace)
	}
	if name := theirs.AutoDiscovery.ClusterName; name != "" {
		terms = append(terms, "clusterName="+name)
	}
	for _, labels := range theirs.AutoDiscovery.Labels {
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			terms = append(terms, key+"="+string(labels[key]))
		}
	}
	if len(terms) > 0 {
		a.add(discovery, "clusterapi:"+strings.Join(terms, ","))
	}
	switch mode := cmp.Or(theirs.ClusterAPIMode, "incluster-incluster"); {
	case mode == "kubeconfig-incluster" && theirs.ClusterAPISecret != "":
		a.Values.ClusterAPI.Workload = theirs.ClusterAPISecret
	case mode != "incluster-incluster":
		a.ask("Name the Secrets with the kubeconfigs of clusterAPIMode %s under clusterAPI.", mode)
	}
}
