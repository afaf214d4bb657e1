package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// drawList draws Lists as kubectl lays them out, with what could mislead a cut before each "- ".
func drawList(t *rapid.T) string {
	fields := []string{
		"a: 1", "b:\n  - x\n  - y", "c: |\n    - x\n\n    # text", "d: |+\n    kept\n\n", "e: >-\n    folded\n    - text",
		"f: plain\n    - goes on", "g: \"quoted\n- x: 1\n- y\"", "h: 'quoted\n- x'", "i: [a,\n- b]", "j: &x {k: v}", "k: *x", "<<: *x",
		"l: &x 2", "m: !!str 1", "n: !e!tag 1", "o: 1 # note\n# - note", "\n", "p: 1\r  q: 2", "r: \"a\u2028b\"", "s: 1\u0085  t: 2",
		"u: |\n    a\u2028    b", "v: yes", "<<: {a: &x 3}", "w: |\n", "? x",
	}
	between := []string{
		"- \n", "-\n", "- {}\n", "- kind: 7\n", "- ~\n", "- - x\n", "# note\n", "\n", "...\n", "---\n", "--- |\n", "text\n", "other:\n", "\t\n",
		"  \"\n", "  ]\n",
		"\rother:\n", "\r...\n", "kind: List\n---\nitems:\n", "kind: List\n...\n%TAG !! tag:example.com,2026:\n---\nitems:\n",
	}
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
	text := pick("items:\n", "apiVersion: v1\nitems: # note\n\n", "", "%TAG !e! tag:example.com,2026:\n---\nitems:\n",
		"first: &x {z: 1}\nitems:\n", "first: &x\n- 1\n- {z: 1}\n- 3\nitems:\n", "first: \"open\nitems:\n", "--- &root\nitems:\n")
	for i := range rapid.IntRange(0, 6).Draw(t, "items") {
		text += fmt.Sprintf("- %sapiVersion: v1\n  kind: Pod\n  metadata: {name: p%d}\n", pick("", "", "# note\n  "), i)
		for _, field := range rapid.SliceOfNDistinct(rapid.SampledFrom(fields), 0, 2, rapid.ID).Draw(t, "fields") {
			text += "  " + field + "\n"
		}
		if rapid.IntRange(0, 5).Draw(t, "between") == 5 {
			text += pick(between...)
		}
	}
	text += pick("kind: List\n", "kind: List\n", "kind: List\nlast: *x\n", "kind: List\n--- *root\n", "kind: List\nkind: List\n",
		"apiVersion: example.com/v1\nkind: Basket\nmetadata: {name: b}\n", "apiVersion: v1\nkind: PodList\n", "")
	return strings.ReplaceAll(text, "\n", pick("\n", "\n", "\r\n"))
}

func TestConvertingItemByItemChangesNoObjectAndNoError(t *testing.T) {
	type result struct {
		Objects []Object
		Error   string
	}
	read := func(text []byte, items map[string]*item) result {
		f := &file{reader: &reader{allowance: aliasAllowance}, items: items}
		err := f.readYAML(text)
		return result{f.Objects, fmt.Sprint(err)}
	}
	compare := func(t rapid.TB, text string) {
		if diff := cmp.Diff(read([]byte(text), nil), read(convertItems([]byte(text)))); diff != "" {
			t.Fatalf("%.2000q: %.2000s", text, diff)
		}
	}
	const list, pod = "kind: List\nitems:\n", "- {apiVersion: v1, kind: Pod}\n"
	for _, text := range []string{
		list + "- {apiVersion: v1, kind: Pod, note: 'open\n" + strings.Repeat(pod, 5000) + "  '}\n",
		"%TAG !! tag:example.com,2026:\n---\n" + list + "- {apiVersion: v1, kind: Pod, a: !!int 1}\n" + pod,
		list + pod + "kind: List\n---\nitems:\n-\n  apiVersion: v1\n  kind: Node\n" + pod,
		"text\n- a\n- b\n",
	} {
		compare(t, text)
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			compare(t, drawList(t))
		}
	})
}

func TestOfEachListOnlyTheLastItemIsLeftToTheParser(t *testing.T) {
	const pod = "- kind: Pod\n  note: |\n    - text\n# comment\n"
	list := "apiVersion: v1\nitems:\n" + strings.Repeat(pod, 1000) + "kind: List\n"
	for _, lineEnd := range []string{"\n", "\r\n"} {
		rest, items := convertItems([]byte(strings.ReplaceAll(list+"---\n"+list, "\n", lineEnd)))
		if left := strings.Count(string(rest), "kind: Pod"); left != 2 || len(items) != 1998 {
			t.Errorf("with %q, %d items are left and %d converted", lineEnd, left, len(items))
		}
	}
}

func TestTheFirstErrorInOrderIsReturned(t *testing.T) {
	numbers := make([]int, 5000)
	for i := range numbers {
		numbers[i] = i
	}
	err := InParallel(numbers, func(n *int) error {
		if *n >= 1023 {
			return fmt.Errorf("item %d", *n)
		}
		return nil
	})
	if fmt.Sprint(err) != "item 1023" {
		t.Error(err)
	}
}
