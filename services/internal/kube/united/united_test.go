package united

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

var start = time.Unix(1_000_000, 0)

const sample = `
apiVersion: evenkeel.dev/v1alpha1
kind: UnitedDeployment
metadata: {name: web, uid: u1}
spec:
  replicas: 6
  selector: {matchLabels: {app: web}}
  template:
    deploymentTemplate:
      metadata: {labels: {app: web}}
      spec:
        minReadySeconds: 3
        template:
          metadata: {labels: {app: "web"}}
          spec: {containers: [{name: main, image: v1}]}
  topology:
    subsets: [{name: a}, {name: b}]
`

// check reads the sample with some of its text replaced.
func check(oldAndNew ...string) (*Checked, error) {
	data, err := yaml.YAMLToJSON([]byte(strings.NewReplacer(oldAndNew...).Replace(sample)))
	if err != nil {
		return nil, err
	}
	d, err := Decode(data)
	if err != nil {
		return nil, err
	}
	return Check(d)
}

// cluster carries out decisions, with pods that the test places.
type cluster struct {
	*testing.T
	*Checked
	World
	pods map[string][]*Pod // by subset
}

func newCluster(t *testing.T, oldAndNew ...string) *cluster {
	c := &cluster{T: t, Checked: &Checked{Deployment: &Deployment{}}, pods: map[string][]*Pod{}}
	c.World = World{Now: start, Pods: func(workload string) []*Pod { return c.pods[strings.Split(workload, "-")[1]] }}
	c.edit(oldAndNew...)
	return c
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) edit(oldAndNew ...string) {
	c.Helper()
	next, err := check(oldAndNew...)
	c.must(err)
	next.Status, c.Checked = c.Status, next
}

func (c *cluster) place(subset string, ready, refused int) {
	c.pods[subset] = nil
	for i := range ready + refused {
		c.pods[subset] = append(c.pods[subset], &Pod{
			Name: fmt.Sprint(subset, i), Owner: subset, Labels: map[string]string{"app": "web", RevisionLabel: c.Revision},
			Created: c.Now, Active: true, Ready: i < ready, ReadySince: c.Now, Refused: i >= ready,
		})
	}
}

// expect decides, checks the subsets' counts and applies the decision.
func (c *cluster) expect(counts string) *Decision {
	c.Helper()
	d, err := Decide(c.Checked, c.World)
	c.must(err)
	if got := fmt.Sprint(d.Status.SubsetReplicas); got != "map["+counts+"]" {
		c.Fatalf("got %s, want %s: %v", got, counts, d.Change.Reasons)
	}
	c.Status = d.Status
	for _, w := range d.Writes {
		data, err := json.Marshal(w.Object)
		c.must(err)
		live, err := DecodeWorkload(c.WorkloadKind, data)
		c.must(err)
		kept := []*Workload{live}
		for _, other := range c.Workloads {
			if other.Name != live.Name || other.Kind != live.Kind {
				kept = append(kept, other)
			}
		}
		c.Workloads = kept
	}
	for _, label := range d.Labels {
		for _, pod := range c.pods[label.Pod[:1]] {
			if pod.Name == label.Pod {
				pod.Labels[ReservedLabel] = label.Reserved
			}
		}
	}
	return d
}

func TestBadSpecsNameTheField(t *testing.T) {
	for want, edit := range map[string][]string{
		"spec.replicas must not be negative":     {"replicas: 6", "replicas: -1"},
		`spec.replicas: cannot be "six"`:         {"replicas: 6", "replicas: six"},
		"spec.selector must not be empty":        {"{matchLabels: {app: web}}", "{}"},
		"spec.template must have exactly one":    {"deploymentTemplate", "jobTemplate"},
		"Template.metadata.labels do not match":  {"metadata: {labels: {app: web}}", "metadata: {}"},
		"template.metadata.labels do not match":  {`"web"`, "other"},
		"Template.spec.replicas must not be set": {"minReadySeconds", "replicas"},
		"spec.template.spec.containers[0].image": {"image: v1", "image: 1"},
		"rollingUpdate.partition must not be set": {"deployment", "statefulSet", "minReadySeconds: 3",
			"updateStrategy: {rollingUpdate: {partition: 1}}"},
		"cannot be used with reserveUnschedulable": {"deployment", "statefulSet", "  topology:", reserving},
		`subsets[1].name "a" is used twice`:        {"name: b", "name: a"},
		`subsets[1].name "B"`:                      {"name: b", "name: B"},
		"subsets[1].nodeSelectorTerm":              {"name: b", "name: b, nodeSelectorTerm: {matchExpressions: [{key: k, operator: In}]}"},
		"subsets[1].tolerations[0]":                {"name: b", "name: b, tolerations: [{value: v}]"},
		"subsets[1].patch":                         {"name: b", "name: b, patch: {spec: {containers: [{image: v2}]}}"},
		"no longer match the selector":             {"name: b", "name: b, patch: {metadata: {labels: {app: null}}}"},
		`partitions["c"] must name a subset`:       {"  topology:", "  updateStrategy: {manualUpdate: {partitions: {c: 1}}}\n  topology:"},
	} {
		if _, err := check(edit...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWorkloadIsConfinedAndPatched(t *testing.T) {
	c := newCluster(t,
		"{name: a}, {name: b}", `{name: a, nodeSelectorTerm: {matchExpressions: [{key: zone, operator: Exists}]},
			tolerations: [{operator: Exists}],
            patch: {spec: {containers: [{name: main, image: v2}]}}}`,
		"spec: {containers: [{name: main, image: v1}]}", `spec:
            containers: [{name: main, image: v1, args: [x]}]
            affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
              {matchExpressions: [{key: p, operator: Exists}]}, {matchExpressions: [{key: q, operator: Exists}]}]}}}`)
	got, err := yaml.Marshal(c.expect("a:6").Writes[0].Object.Object["spec"])
	c.must(err)
	want, err := yaml.YAMLToJSON(fmt.Appendf(nil, `
replicas: 6
minReadySeconds: 3
selector: {matchLabels: {app: web, apps.kruise.io/subset-name: a}}
template:
  metadata: {labels: {app: web, apps.kruise.io/subset-name: a, apps.kruise.io/controller-revision-hash: %s}}
  spec:
    containers: [{name: main, image: v2, args: [x], resources: {}}]
    tolerations: [{operator: Exists}]
    affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
      {matchExpressions: [{key: p, operator: Exists}, {key: zone, operator: Exists}]},
      {matchExpressions: [{key: q, operator: Exists}, {key: zone, operator: Exists}]}]}}}`, c.Revision))
	c.must(err)
	want, err = yaml.JSONToYAML(want)
	c.must(err)
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Error(diff)
	}
}

// A revision's name is in every pod template, so a new way to make it would restart every pod.
func TestRevisionNameIsStable(t *testing.T) {
	if got := newCluster(t, "name: b", "name: c", "replicas: 6", "replicas: 2").Revision; got != "web-202fbb641a" {
		t.Errorf("got %s", got)
	}
}

func TestLongNamesStillFitLabels(t *testing.T) {
	name := strings.Repeat("long.", 40) + "x"
	c := newCluster(t, "name: web", "name: "+name)
	d := c.expect("a:3 b:3")
	a, b := d.Writes[0].Object.GetName(), d.Writes[1].Object.GetName()
	if a == b || validation.IsDNS1123Label(a+"-0123456789") != nil || validation.IsValidLabelValue(c.Revision) != nil {
		t.Errorf("got %s and %s of revision %s", a, b, c.Revision)
	}
}

func TestWritesAreFewAndGrowthComesFirst(t *testing.T) {
	c := newCluster(t)
	c.expect("a:3 b:3")
	if d := c.expect("a:3 b:3"); len(d.Writes) > 0 {
		t.Errorf("wrote again: %v", d.Writes)
	}
	c.edit("name: a", "name: a, replicas: 1")
	d := c.expect("a:1 b:5")
	if d.Writes[0].Subset != "b" || d.Writes[0].Reshape {
		t.Errorf("got %+v", d.Writes)
	}
	if half := d.Partial(1); half.To != 8 || fmt.Sprint(half.Subsets) != "[{a 3 3} {b 3 5}]" ||
		!strings.HasPrefix(half.Reasons[0].Message, "1 of 2") {
		t.Errorf("after one write: %+v", half)
	}
}

func TestOrphansAreAdoptedAndOthersLeftAlone(t *testing.T) {
	c := newCluster(t)
	c.expect("a:3 b:3")
	for _, w := range c.Workloads {
		if w.Labels[SubsetLabel] == "a" {
			w.OwnerReferences = nil
			w.Object.SetOwnerReferences(nil)
		} else {
			w.OwnerReferences[0].UID = "another"
		}
	}
	d := c.expect("a:3 b:3")
	if len(d.Writes) != 2 || !d.Writes[0].Create || d.Writes[1].Create || !metav1.IsControlledBy(d.Writes[1].Object, c.Checked) ||
		d.Obsolete != nil {
		t.Errorf("got %+v, and %v obsolete", d.Writes, d.Obsolete)
	}
}
