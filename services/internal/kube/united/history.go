package united

import (
	"cmp"
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// History returns the template's revision if it must be created or renumbered, and
// the names of the revisions past the limit. The current one is never among them.
func (c *Checked) History(all []appsv1.ControllerRevision, current string) (newest *appsv1.ControllerRevision, expired []string) {
	var old []appsv1.ControllerRevision
	var highest int64
	for _, r := range all {
		switch {
		case r.Name == c.Revision:
			newest = r.DeepCopy()
		case metav1.IsControlledBy(&r, c):
			highest = max(highest, r.Revision)
			if r.Name != current {
				old = append(old, r)
			}
		}
	}
	slices.SortFunc(old, func(a, b appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
	for _, r := range old[:max(0, len(old)-c.Spec.historyLimit())] {
		expired = append(expired, r.Name)
	}
	switch {
	case newest == nil:
		newest = &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Name: c.Revision, Labels: c.labels()}}
		newest.Data.Raw, _ = json.Marshal(map[string]map[string]map[string]*Template{"spec": {"template": c.Spec.Template}}) // it came from JSON
	case newest.Revision > highest && metav1.IsControlledBy(newest, c):
		return nil, expired
	}
	newest.Revision, newest.OwnerReferences = highest+1, []metav1.OwnerReference{c.owner()}
	return newest, expired
}
