package united

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestGoingBackRenumbersAndPruningSparesTheCurrent(t *testing.T) {
	c := newCluster(t, "replicas: 6", "revisionHistoryLimit: 1")
	all := []appsv1.ControllerRevision{{ObjectMeta: metav1.ObjectMeta{Name: "foreign"}, Revision: 99}}
	for i, name := range []string{c.Revision, "current", "older", "newer"} {
		all = append(all, appsv1.ControllerRevision{
			ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{c.owner()}}, Revision: int64(i + 1),
		})
	}
	newest, expired := c.History(all, "current")
	if newest.Name != c.Revision || newest.Revision != 5 || !slices.Equal(expired, []string{"older"}) {
		t.Fatalf("got %v, and %v expired", newest, expired)
	}
	all[1] = *newest
	if again, _ := c.History(all, "current"); again != nil {
		t.Errorf("renumbered again, to %d", again.Revision)
	}
}
