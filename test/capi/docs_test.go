package capi_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"evenkeel.dev/evenkeel/test/capi"
	"evenkeel.dev/evenkeel/test/harness"
)

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// examples returns the YAML of each example file and of each page's code blocks that speak of Cluster API, by file.
func examples(c *capi.Cluster) map[string][]string {
	all := map[string][]string{}
	for _, pattern := range []string{"README.md", "docs/*.md", "deploy/examples/*.yaml", "deploy/examples/*/*.yaml"} {
		files, err := filepath.Glob(filepath.Join(harness.Root(), pattern))
		c.Must(err)
		for _, file := range files {
			content, err := os.ReadFile(file)
			c.Must(err)
			blocks := [][]string{{"", string(content)}}
			if filepath.Ext(file) == ".md" {
				blocks = yamlBlock.FindAllStringSubmatch(string(content), -1)
			}
			for _, block := range blocks {
				if strings.Contains(block[1], "apiVersion: "+clusterv1.GroupVersion.Group) {
					all[file] = append(all[file], block[1])
				}
			}
		}
	}
	return all
}

func TestClusterAPIAcceptsTheExamples(t *testing.T) {
	c := capi.Bare(t)
	tried := 0
	for file, blocks := range examples(c) {
		documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(strings.Join(blocks, "\n---\n")))
		for {
			var o unstructured.Unstructured
			err := documents.Decode(&o.Object)
			if errors.Is(err, io.EOF) {
				break
			}
			c.Must(err)
			if o.GroupVersionKind().Group != clusterv1.GroupVersion.Group {
				continue
			}
			tried++
			annotations := o.GetAnnotations()
			if annotations[clusterv1.AutoscalerMaxSizeAnnotation] != "" && annotations[clusterv1.AutoscalerMinSizeAnnotation] == "" {
				t.Errorf("%s: %s has a maximum and no minimum", file, o.GetName())
			}
			o.SetNamespace(c.Name)
			if err := c.Client.Create(t.Context(), &o, client.DryRunAll, client.FieldValidation("Strict")); err != nil {
				t.Errorf("%s: %v", file, err)
			}
		}
	}
	if tried < 20 {
		t.Errorf("only %d objects were found", tried)
	}
}
