package manifest_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	"k8s.io/apimachinery/pkg/runtime"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"

	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

const (
	podA  = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\nspec:\n  nodeName: né\n"
	podB  = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: b\nspec:\n  nodeName: né\n"
	clean = podA + "---\n" + podB
	jsonA = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"},"spec":{"nodeName":"né"}}`
	jsonB = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"b"},"spec":{"nodeName":"né"}}`
)

func item(document string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n  ") + "\n"
}

// jsonDump lays a List out as kubectl does.
func jsonDump(items string) string {
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(`{"apiVersion":"v1","items":[`+items+`],"kind":"List"}`), "", "    "); err != nil {
		panic(err)
	}
	return out.String() + "\n"
}

func read(text string) ([]manifest.Object, error) {
	return manifest.Read([]string{"-"}, strings.NewReader(text))
}

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	list := "apiVersion: v1\nitems:\n" + item(podA) + "# between\n\n" + item(podB) + "kind: List\n"
	for name, text := range map[string]string{
		"clean":           clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":             "\ufeff" + clean,
		"UTF-16":          utf16,
		"empty documents": "---\n# nothing\n--- # comment\n" + clean + "---\n\n---",
		"end markers":     "%YAML 1.1\n---\n" + podA + "...\n" + podB + "...\n",
		"list":            list,
		"list with CRLF":  strings.ReplaceAll(list, "\n", "\r\n"),
		"indented list":   "kind: List\nitems:\n  - " + jsonA + "\n  - " + jsonB,
		"flow list":       "kind: List\nitems: [" + jsonA + ",\n  " + jsonB + "]",
		"anchors": "apiVersion: v1\nkind: PodList\nitems:\n" +
			"- &a {metadata: {name: a}, spec: {nodeName: né}}\n- <<: *a\n  metadata: {name: b}\n",
		"typed list": "apiVersion: v1\nkind: PodList\nitems:\n" +
			"- {metadata: {name: a}, spec: {nodeName: né}}\n- {metadata: {name: b}, spec: {nodeName: né}}\n",
		"empty lists":     "kind: List\nitems: []\n---\nkind: List\nitems:\n---\n" + clean,
		"JSON list":       `{"kind":"List","items":[` + jsonA + "," + jsonB + "]}",
		"JSON dump":       jsonDump(jsonA + "," + jsonB),
		"JSON dump, CRLF": strings.ReplaceAll(jsonDump(jsonA+","+jsonB), "\n", "\r\n"),
		"JSON dumps":      jsonDump(jsonA) + jsonDump("") + jsonDump(jsonB),
		"JSON stream":     jsonA + "\n" + jsonB,
		"JSON array":      "[" + jsonA + "," + jsonB + "]",
		"JSON and YAML":   jsonA + "\n---\n" + podB,
		"flow style":      "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {nodeName: né}}\n---\n" + podB,
		"the last wins":   "apiVersion: v1\nkind: Pod\nmetadata: {name: a, namespace: default}\n---\n" + clean,
	} {
		t.Run(name, func(t *testing.T) {
			objects, err := read(text)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, o := range objects {
				var pod corev1.Pod
				if err := o.Decode(&pod); err != nil {
					t.Fatal(err)
				}
				got = append(got, fmt.Sprintf("%s %s/%s %s", o, pod.APIVersion, pod.Kind, pod.Spec.NodeName))
			}
			if diff := cmp.Diff([]string{"stdin: Pod a v1/Pod né", "stdin: Pod b v1/Pod né"}, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestErrorsSayWhere(t *testing.T) {
	for _, c := range [][2]string{
		{podA + "---\nkind: Pod\n\tname: x\n", "stdin: yaml: line 9"},
		{podA + podB, `line 7: key "apiVersion" is given twice`},
		{podA + "  <<: {priority: 1}\n" + podB, `line 8: key "apiVersion" is given twice`},
		{podA + "  <<: {priority: 1, priority: 2}\n", `line 7: key "priority" is given twice`},
		{podA + "  <<: 3\n", "line 7: only a map can be merged"},
		{podA + "  priority: {{ .Values.priority }}\n", "line 7: a key must be text"},
		{"kind: List\nitems:\n" + item(podA) + "- a: ]\n", "stdin: yaml: line 9"},
		{jsonA + "\n{\"kind\": }", "stdin: json: line 2"},
		{jsonA + "\n---\na: ]\n", "stdin: yaml: line 3"},
		{strings.Replace(jsonA, `"spec":{`, `"spec":{"nodeName":"x",`, 1), "json: line 1, at .spec.nodeName: duplicate"},
		{podA + "---\napiVersion: v1\nmetadata: {name: x}\n", "document at line 8: object x: kind is missing"},
		{"kind: Pod\nmetadata: {name: x}\n", "Pod x: apiVersion is missing"},
		{"kind: List\nitems:\n- metadata: {name: 7}\n", "items[0].metadata.name: cannot be 7: it must be text"},
		{"apiVersion: v1\nkind: Podlist\nitems: []", "does not end in List"},
		{"apiVersion: v1\nkind: PodList\nmetadata: {continue: abc}\nitems: []", "more pages follow"},
		{strings.Replace(jsonDump(jsonA+","+jsonB), "},\n        {", "}\n        {", 1), "stdin: json: line 14"},
		{strings.Replace(jsonDump(jsonA), "}\n    ]", "},\n    ]", 1), "stdin: json: line 13"},
		{"NAME READY STATUS\n", "is not a Kubernetes object"},
	} {
		if _, err := read(c[0]); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%q gave %v, want %q", c[0], err, c[1])
		}
	}
}

func TestAListThatIsCutShortAnywhereIsCalledSo(t *testing.T) {
	quoted := podB + "  hostname: \"in quotes\"\n  tolerations: []\n"
	for _, whole := range []string{"apiVersion: v1\nitems:\n" + item(podA) + item(quoted) + "kind: List", jsonDump(jsonA + "," + jsonB)} {
		for end := strings.Index(whole, "Pod"); end < len(strings.TrimSpace(whole)); end++ {
			if _, err := read(whole[:end]); err == nil || !strings.Contains(err.Error(), "cut short") {
				t.Errorf("%q gave %v", whole[:end], err)
			}
		}
	}
}

func TestACompressedFileIsCalledSo(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write([]byte(clean)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	for format, text := range map[string][]byte{"gzip": packed.Bytes(), "zstd": encoder.EncodeAll([]byte(clean), nil)} {
		if _, err := read(string(text)); err == nil || !strings.Contains(err.Error(), "stdin: it is compressed with "+format) {
			t.Errorf("%s gave %v", format, err)
		}
	}
}

func TestYAMLMeansWhatItDoesToKubectl(t *testing.T) {
	for _, spec := range []string{
		`[yes, No, on, OFF, y, "yes", 'no', yEs, !!str yes, true, ~, null, ""]`,
		`[1, -0, 0x1F, 017, 1_000, 1e3, 2.0, 0.5, 9007199254740993, 1.2.3, 500m, "1"]`,
		`[2026-01-02, 2026-01-02T03:04:05Z, 12:30, "a\tb\u00e9", !!binary aGk=, !custom x]`,
		`{1: a, true: b, "": c, list: [], map: {}, text: "ends,"}`,
		`{a: &a {p: 1, q: 1}, b: &b {q: 2, r: 2}, c: {<<: [*a, *b, *a], p: 3}, d: &d text, *d : *b}`,
	} {
		text := "apiVersion: v1\nkind: Any\nspec: " + spec
		objects, err := read(text)
		if err != nil {
			t.Fatal(err)
		}
		var got, want any
		if err := errors.Join(kubeyaml.Unmarshal(objects[0].JSON, &got), kubeyaml.Unmarshal([]byte(text), &want)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", spec, diff)
		}
	}
}

func TestObjectsDecodeAsTheAPIServerDecodesThem(t *testing.T) {
	fill := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), scheme.Codecs).NilChance(0.3)
	kinds := []runtime.Object{&corev1.Pod{}, &corev1.Node{}, &corev1.PersistentVolume{}, &appsv1.StatefulSet{}, &batchv1.CronJob{}}
	for range 20 {
		for _, kind := range kinds {
			filled, got, want := kind.DeepCopyObject(), kind.DeepCopyObject(), kind.DeepCopyObject()
			fill.Fill(filled)
			data, err := json.Marshal(filled)
			if err := errors.Join(err, manifest.Unmarshal(data, got, manifest.Strict), kubejson.Unmarshal(data, want)); err != nil {
				t.Fatal(err)
			}
			if !reflect.DeepEqual(got, want) {
				t.Fatal(cmp.Diff(want, got))
			}
		}
	}
}

func TestFilesAndFoldersWithoutADocumentAreNamed(t *testing.T) {
	dir := folder(t, map[string]string{
		"some/a.yaml": podA, "some/failed.yaml": "", "some/values.yaml": "items: {a: 1}", "none/a.yaml.gz": "", "none/values.yaml": "a: 1",
		"lists/budgets.yaml": "apiVersion: v1\nitems: []\nkind: List\n", "comments.yaml": "\ufeff---\n# nothing\n\n",
	})
	t.Chdir(dir)
	input, err := manifest.ReadInput([]string{"some", "none", "lists", "comments.yaml", "-"}, strings.NewReader(""))
	want := []string{filepath.Join("some", "failed.yaml"), "none", "comments.yaml", "stdin"}
	if diff := cmp.Diff(want, input.Empty); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestDecodeNamesTheField(t *testing.T) {
	for field, want := range map[string]string{
		"containers: [{name: a}, {resources: {requests: {memory: 4GB}}}]": "stdin: Pod a: " +
			`spec.containers[1].resources.requests.memory: cannot be "4GB"`,
		"nodeSelector: {spot: true}": "spec.nodeSelector.spot: cannot be true: it must be text",
		"tolerations: {key: a}":      "spec.tolerations: cannot be a map",
	} {
		objects, err := read(podA + "  " + field)
		if err != nil {
			t.Fatal(err)
		}
		if err := objects[0].Decode(new(corev1.Pod)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", field, err, want)
		}
	}
}

func TestAWholeNumberWithAPointIsNamed(t *testing.T) {
	err := manifest.Unmarshal([]byte(`{"spec":{"priority":2.0}}`), new(corev1.Pod))
	if err == nil || !strings.HasPrefix(err.Error(), "spec.priority: cannot be 2.0") {
		t.Error(err)
	}
}

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestFoldersGiveTheirManifestsOnly(t *testing.T) {
	dir := folder(t, map[string]string{
		"a.YAML": podA, "deep/b.json": jsonB, "README.md": "# no: [", "values.yaml": "replicas: 2", ".git/c.yaml": "[",
		"schema.json": `{"items": {"type": "string"}, "kind": 3}`,
	})
	objects, err := manifest.Read([]string{dir}, nil)
	if err != nil || len(objects) != 2 || objects[1].File != filepath.Join(dir, "deep/b.json") {
		t.Errorf("got %v, %v", objects, err)
	}
}

func TestAFilePastTheLimitIsRefusedUnread(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "sparse.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := file.Truncate(manifest.MaxBytes + 1); err != nil {
		t.Fatal(err)
	}
	if _, err := manifest.Read([]string{file.Name()}, nil); err == nil ||
		!strings.Contains(err.Error(), "sparse.yaml: it is larger than the limit of 8 GiB") {
		t.Error(err)
	}
}

func BenchmarkReadList(b *testing.B) {
	for _, pods := range []int{15_000, 150_000} {
		var text strings.Builder
		text.WriteString("kind: List\nitems:\n")
		for i := range pods {
			text.WriteString(item(strings.Replace(podA, "name: a", fmt.Sprint("name: a", i), 1)))
		}
		b.Run(fmt.Sprint(pods), func(b *testing.B) {
			b.SetBytes(int64(text.Len()))
			for b.Loop() {
				if objects, err := read(text.String()); len(objects) != pods {
					b.Fatal(len(objects), err)
				}
			}
		})
	}
}
