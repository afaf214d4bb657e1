// Package objectname compares what a user has typed with an ID such as "Deployment/shop/web".
package objectname

import "strings"

// Matches says whether a name is the whole ID or its last parts, as "shop/web" and "web" are.
func Matches(id, name string) bool { return PartsFor(id, name) == name }

// PartsFor returns as many of the ID's last parts as the name has.
func PartsFor(id, name string) string {
	start := len(id)
	for range strings.Count(name, "/") + 1 {
		if start = strings.LastIndexByte(id[:start], '/'); start < 0 {
			return id
		}
	}
	return id[start+1:]
}
