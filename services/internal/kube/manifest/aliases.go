package manifest

import (
	"bytes"

	"go.yaml.in/yaml/v4"
)

// checkAliases refuses YAML that expands past Read's limits. Kubernetes' own decoder has none.
func checkAliases(text []byte) error {
	if !bytes.Contains(text, []byte("*")) {
		return nil
	}
	c := converter{allowance: aliasAllowance + aliasFactor*len(text)}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); c.err == nil; {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			break // at the end, or at a fault that the caller's decoder will name
		}
		c.count(&document, 0)
	}
	return c.err
}

func (c *converter) count(n *yaml.Node, depth int) {
	for _, child := range c.enter(n, depth).Content {
		if c.err == nil {
			c.count(child, depth+1)
		}
	}
}
