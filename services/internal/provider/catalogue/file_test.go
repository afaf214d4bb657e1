package catalogue

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

const size = "capacity: {cpu: 2, memory: 8Gi}, allocatable: {cpu: 1900m, memory: 7Gi}"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t testing.TB, path, text string) string {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t testing.TB, text string) (provider.Inventory, error) {
	return ReadFile(write(t, filepath.Join(t.TempDir(), "types"), text))
}

func TestAFileReadsAlikeHoweverItIsSaved(t *testing.T) {
	const text = `{"machineTypes": [
	{"name": "big", "zones": ["b", "a"], "hourlyPrice": 0.5, "onDemandPrices": {"b": 0.6}, "spotPrices": {"a": "0.1"}, "bareMetal": true,
	 "capacity": {"cpu": "2", "memory": "8Gi", "pods": 20}, "allocatable": {"cpu": 1.9, "memory": "7Gi"}, "labels": {"generation": 7},
	 "taints": [{"key": "k", "effect": "NoSchedule"}], "attachLimits": {"disk.example": 8}}]}`
	want := []events.MachineType{{
		Name: "big", BareMetal: true, Labels: map[string]string{"generation": "7", "node.kubernetes.io/instance-type": "big"},
		Taints: []events.Taint{{Key: "k", Effect: "NoSchedule"}}, AttachLimits: map[string]int{"disk.example": 8},
		Capacity:    events.Resources{"cpu": 2000, "memory": 8 << 30, "pods": 20},
		Allocatable: events.Resources{"cpu": 1900, "memory": 7 << 30, "pods": 20},
		Zones:       []events.ZonePrice{{Zone: "a", OnDemand: 500_000, Spot: 100_000}, {Zone: "b", OnDemand: 600_000}},
	}}
	asYAML := string(must(yaml.JSONToYAML([]byte(strings.ReplaceAll(text, "\t", " ")))))
	for name, saved := range map[string]string{
		"JSON": text, "YAML": asYAML, "CRLF": strings.ReplaceAll(asYAML, "\n", "\r\n"), "BOM": "\ufeff" + text,
		"empty documents": "---\n# types\n---\n" + asYAML + "---\n",
		"UTF-16":          must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
	} {
		got, err := read(t, saved)
		if diff := cmp.Diff(want, got.MachineTypes); err != nil || diff != "" || len(got.Problems) > 0 {
			t.Errorf("%s: %v, %v, %s", name, err, got.Problems, diff)
		}
	}
}

func TestABadEntryIsNamedAndNeverFree(t *testing.T) {
	for _, test := range []struct {
		entry, problem string
		kept           bool
	}{
		{size, "hourlyPrice is missing", true},
		{size + ", hourlyPrice: null", "hourlyPrice is missing", true},
		{size + ", hourlyPrice: 0", `hourlyPrice: "0" is no price`, true},
		{size + ", hourlyPrice: -1", `hourlyPrice: "-1" is no price`, true},
		{size + ", hourlyPrice: 0.0000001", "is no price", true},
		{size + ", hourlyPrice: NaN", "is no price", true},
		{size + ", zones: [a], spotPrices: {a: 0}", "spotPrices.a", true},
		{size + ", zones: [a], hourlyPrice: 1, onDemandPrices: {a: -2}", "onDemandPrices.a", true},
		{size + ", zones: [a], spotPrices: {b: 1}", `"b", which is not among its zones`, true},
		{size + ", price: 1", `unknown field "price"`, true},
		{size + ", zones: a", "zones", false},
		{size + ", zones: ['a b']", `"a b"`, false},
		{size + ", labels: {'a b': c}", "labels", false},
		{size + ", taints: [{key: a, effect: Never}]", "taints", false},
		{size + ", attachLimits: {disk: 0}", "attachLimits", false},
		{size + ", labels: {a: " + strings.Repeat("a", maxEntryBytes) + "}", "limit", false},
		{"capacity: {cpu: two}", `capacity.cpu: "two"`, false},
		{"capacity: {cpu: 1, memory: 1}", "allocatable needs cpu and memory", false},
		{"capacity: {cpu: 1, memory: 1}, allocatable: {cpu: 2, memory: 1}", "allocatable.cpu is more", false},
	} {
		got := must(read(t, fmt.Sprintf("machineTypes: [{name: good, hourlyPrice: 1, %s}, {name: odd, %s}]", size, test.entry)))
		if p := got.Problems; len(p) != 1 || p[0].Object != "MachineType/odd" || !strings.Contains(p[0].Message, test.problem) {
			t.Errorf("%.200s: problems are %v, want %q", test.entry, p, test.problem)
		}
		if kept := len(got.MachineTypes) == 2; kept != test.kept || kept && priced(got.MachineTypes[1].Zones[0]) {
			t.Errorf("%.200s: got %+v", test.entry, got.MachineTypes)
		}
	}
	got := must(read(t, "machineTypes: ["+strings.Repeat("{name: a, hourlyPrice: 1, "+size+"},", 100)+"]"))
	if len(got.MachineTypes) != 1 || len(got.Problems) != maxNamed+1 || !strings.Contains(got.Problems[maxNamed].Message, "49 more") {
		t.Errorf("one name a hundred times gave %v", got)
	}
}

func TestAFileThatIsNoCatalogueIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"": "want a list", "[1]": "want a list", "kind: Pod": "want a list", "machineTypes: 3": "want a list",
		`{"machineTypes": [{"name": "a"`:                       "not whole",
		strings.Repeat(" ", maxBytes+1):                        "limit of 32 MiB",
		"machineTypes: [" + strings.Repeat("1,", 10_001) + "]": "limit of 10000",
	} {
		if _, err := read(t, text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "types: ") {
			t.Errorf("%.40q gave %v, want %q", text, err, want)
		}
	}
}

func TestWellKnownNamesMarkTypesUnlessTheFileSays(t *testing.T) {
	for entry, want := range map[string][2]bool{
		"t3a.large": {true}, "Standard_B2s": {true}, "e2-small": {true}, "t3.large, burstable: false": {},
		"m7i.metal-24xl": {false, true}, "c3-highcpu-192-metal": {false, true}, "t2d-standard-2": {}, "trn1.2xlarge": {}, "e2-standard-2": {},
	} {
		got := must(read(t, fmt.Sprintf("machineTypes: [{name: %s, %s}]", entry, size))).MachineTypes[0]
		if [2]bool{got.Burstable, got.BareMetal} != want {
			t.Errorf("%s: got %+v", entry, got)
		}
	}
}

func TestAWrittenFileReadsBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "types")
	rapid.Check(t, func(r *rapid.T) {
		name, price := rapid.SampledFrom([]string{"t3.metal", "m"}).Draw(r, "name"), rapid.SampledFrom([]int64{0, 1, 123_456, 98_320_000})
		amount := rapid.Int64Range(1, 1<<44)
		resources := events.Resources{"cpu": amount.Draw(r, "cpu"), "memory": amount.Draw(r, "bytes"), "pods": 8}
		want := events.MachineType{
			Name: name, Labels: map[string]string{"node.kubernetes.io/instance-type": name}, Capacity: resources, Allocatable: resources,
			Burstable: rapid.Bool().Draw(r, "burstable"), BareMetal: rapid.Bool().Draw(r, "metal"),
		}
		for _, zone := range rapid.SampledFrom([][]string{{""}, {"1"}, {"a", "b", "c"}}).Draw(r, "zones") {
			want.Zones = append(want.Zones, events.ZonePrice{Zone: zone, OnDemand: price.Draw(r, "on demand"), Spot: price.Draw(r, "spot")})
		}
		file := FileOf([]events.MachineType{want})
		for _, text := range [][]byte{must(json.Marshal(file)), must(yaml.Marshal(file))} {
			if diff := cmp.Diff([]events.MachineType{want}, must(ReadFile(write(t, path, string(text)))).MachineTypes); diff != "" {
				r.Fatal(diff)
			}
		}
	})
}
