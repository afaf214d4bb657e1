package bench_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"evenkeel.dev/evenkeel/test/harness"
)

// machineType is one that the cloud sells in every zone.
type machineType struct {
	name                   string
	cores, gibibytes, gpus int64
	price                  float64
}

var (
	// listedTypes each have a group in three zones. A cluster starts with nodes of the first.
	listedTypes = []machineType{{"general", 4, 16, 0, 0.20}, {"compute", 16, 32, 0, 0.68},
		{"memory", 16, 128, 0, 1.00}, {"gpu", 32, 128, 4, 4.00}}
	zones     = []string{"zone-a", "zone-b", "zone-c"}
	gpuTaint  = corev1.Taint{Key: gpu, Value: "true", Effect: corev1.TaintEffectNoSchedule}
	gpuLabels = map[string]string{"cluster-api/accelerator": "sandbox"}
)

// onSale adds, with -catalogue, other sizes of the types without a GPU, at the same price for a core.
func onSale() []machineType {
	all := slices.Clone(listedTypes)
	for _, t := range listedTypes {
		for _, cores := range []int64{2, 4, 6, 8, 12, 16, 20, 24, 32, 40, 48, 56, 64} {
			if *wide && t.gpus == 0 && cores != t.cores {
				price := math.Round(1e4*t.price*float64(cores)/float64(t.cores)) / 1e4
				all = append(all, machineType{fmt.Sprint(t.name, "-", cores), cores, t.gibibytes * cores / t.cores, 0, price})
			}
		}
	}
	return all
}

// priceOf is zero for a machine whose type is not chosen yet.
func priceOf(name string) float64 {
	for _, t := range onSale() {
		if t.name == name {
			return t.price
		}
	}
	return 0
}

// resources returns what a machine has, less some millicores and mebibytes.
func (t machineType) resources(millicores, mebibytes int64) corev1.ResourceList {
	all := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(t.cores*1000-millicores, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity((t.gibibytes<<10-mebibytes)<<20, resource.BinarySI),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	if t.gpus > 0 {
		all[gpu] = *resource.NewQuantity(t.gpus, resource.DecimalSI)
	}
	return all
}

// What the system reserves on every machine, whoever has bought it.
const reservedMillicores, reservedMebibytes = 100, 1000

func (t machineType) group() harness.Group {
	g := harness.Group{
		Name: t.name, MachineType: t.name, Template: t.name, CPU: fmt.Sprint(t.cores), Memory: fmt.Sprint(t.gibibytes,
			"Gi"), Price: t.price,
	}
	if t.gpus > 0 {
		const hint = "capacity.cluster-autoscaler.kubernetes.io/"
		g.Taints, g.Labels = gpuTaint.ToString(), gpuLabels
		g.Annotations = map[string]string{hint + "gpu-type": gpu, hint + "gpu-count": fmt.Sprint(t.gpus)}
	}
	return g
}

// writeCatalogue returns the path of a file for --catalogue.
func writeCatalogue(t testing.TB) string {
	type entry struct {
		Name        string              `json:"name"`
		Zones       []string            `json:"zones"`
		HourlyPrice float64             `json:"hourlyPrice"`
		Capacity    corev1.ResourceList `json:"capacity"`
		Allocatable corev1.ResourceList `json:"allocatable"`
		Labels      map[string]string   `json:"labels,omitempty"`
		Taints      []corev1.Taint      `json:"taints,omitempty"`
	}
	var entries []entry
	for _, m := range onSale() {
		e := entry{m.name, zones, m.price, m.resources(0, 0), m.resources(reservedMillicores, reservedMebibytes), nil, nil}
		if m.gpus > 0 {
			e.Labels, e.Taints = gpuLabels, []corev1.Taint{gpuTaint}
		}
		entries = append(entries, e)
	}
	return writeJSON(t, map[string][]entry{"machineTypes": entries})
}

func writeJSON[T any](t testing.TB, content T) (path string) {
	text, err := json.Marshal(content)
	if err == nil {
		path = filepath.Join(t.TempDir(), "types.json")
		err = os.WriteFile(path, text, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// hourlyPrice is that of all the machines that have been asked for, in groups and by Karpenter. Those that boot are paid for too.
func (a *autoscaler) hourlyPrice() (price float64) {
	groups, err := a.c.ClusterAPI("MachineDeployment").List(a.c.T.Context(), metav1.ListOptions{})
	a.c.Must(err)
	kind := schema.GroupVersionResource{Group: "infrastructure.cluster.x-k8s.io", Version: a.c.Version, Resource: "sandboxmachinetemplates"}
	templates, err := a.c.Dynamic.Resource(kind).Namespace(harness.Namespace).List(a.c.T.Context(), metav1.ListOptions{})
	a.c.Must(err)
	prices := map[string]float64{}
	for _, template := range templates.Items {
		prices[template.GetName()] = priceOf(text(&template, "spec", "template", "spec", "instanceType"))
	}
	for _, g := range groups.Items {
		price += prices[text(&g, "spec", "template", "spec", "infrastructureRef", "name")] * float64(count(&g, "spec", "replicas"))
	}
	if a.program == karpenter {
		price += priceOfClaims(a.c)
	}
	return price
}
