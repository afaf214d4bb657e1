package managed

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
)

const (
	// CreatedTag is on the pools that we made. To take it off is to adopt the pool.
	CreatedTag = "evenkeel-created"
	// originTag and a number name each part of an origin's text, since Google allows a value 63 characters.
	originTag  = "evenkeel-origin-"
	longestTag = 63
)

// notInTags are the characters that Google does not allow in a value, and the one that we escape with.
var notInTags = regexp.MustCompile(`[^a-z0-9-]`)

// TagsOf returns a new pool's tags: those of its model that are not about size or price, its bounds and its origin.
func TagsOf(order events.CreateGroup, model map[string]string) map[string]string {
	tags := map[string]string{CreatedTag: "true", minTag: "0", maxTag: strconv.Itoa(order.Max)}
	for name, value := range model {
		if lower := strings.ToLower(name); lower == policyTag || !strings.HasPrefix(lower, "evenkeel-") && lower != "min" && lower != "max" {
			tags[name] = value
		}
	}
	// The pool itself has the values of its labels and taints.
	keys := slices.Collect(maps.Keys(order.Labels))
	for _, taint := range order.Taints {
		keys = append(keys, taint.Key)
	}
	slices.Sort(keys)
	text := strings.Join(append([]string{order.Offering}, slices.Compact(keys)...), " ")
	text = notInTags.ReplaceAllStringFunc(text, func(c string) string { return strings.ReplaceAll(fmt.Sprintf("_% x", c), " ", "_") })
	for i, part := range slices.Collect(slices.Chunk([]byte(text), longestTag)) {
		tags[originTag+strconv.Itoa(i)] = string(part)
	}
	return tags
}

// WasCreated says whether we made a pool, adopted or not. Its ID is then its name, which was known before the cloud made it.
func WasCreated(tags map[string]string) bool { return tags[originTag+"0"] != "" }

// offeringOf returns the offering of a pool that we made, and the keys of the labels and taints that it was given.
func offeringOf(tags map[string]string) (offering string, keys []string) {
	var text string
	for i := 0; tags[originTag+strconv.Itoa(i)] != ""; i++ {
		text += tags[originTag+strconv.Itoa(i)]
	}
	text, _ = url.PathUnescape(strings.ReplaceAll(text, "_", "%")) // damaged tags give no offering
	parts := strings.Split(text, " ")
	return parts[0], parts[1:]
}

// owns says whether we made a group, and nobody has adopted it.
func (s scope) owns(spec Spec) bool {
	offering, _ := offeringOf(spec.Tags)
	named := slices.ContainsFunc(s.named, func(n named) bool { return n.matches(spec) })
	return offering != "" && spec.Tags[CreatedTag] == "true" && spec.ID == spec.Name && !named && spec.SwitchOff == ""
}

func originOf(spec Spec, declared events.NodeGroup) *events.GroupOrigin {
	offering, keys := offeringOf(spec.Tags)
	origin := &events.GroupOrigin{Offering: offering}
	for _, key := range keys {
		if value, has := declared.Labels[key]; has {
			if origin.Labels == nil {
				origin.Labels = map[string]string{}
			}
			origin.Labels[key] = value
		}
	}
	for _, taint := range declared.Taints {
		if slices.Contains(keys, taint.Key) {
			origin.Taints = append(origin.Taints, taint)
		}
	}
	return origin
}
