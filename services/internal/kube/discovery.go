package kube

import (
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// groupsFresh is how long one list of API groups answers for all the kinds that are looked for.
const groupsFresh = 2 * time.Second

// discovery says which resources a cluster lacks. Listing cannot: it is forbidden alike for kinds that exist and kinds that do not.
type discovery struct {
	client rest.Interface
	asking singleflight.Group
	last   atomic.Pointer[servedGroups]
}

// servedGroups has no versions if they could not be read.
type servedGroups struct {
	versions []string
	at       time.Time
}

func (d *discovery) lacks(ctx context.Context, resource schema.GroupVersionResource) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if versions := d.groupVersions(ctx); len(versions) > 0 && !slices.Contains(versions, resource.GroupVersion().String()) {
		return true
	}
	served, err := discover[metav1.APIResourceList](ctx, d.client, resource.Group, resource.Version)
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	return !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource })
}

// groupVersions spares an idle cluster a request for each version of each kind that it does not have.
func (d *discovery) groupVersions(ctx context.Context) []string {
	_, _, _ = d.asking.Do("", func() (any, error) {
		if last := d.last.Load(); last == nil || time.Since(last.at) >= groupsFresh {
			groups, _ := discover[metav1.APIGroupList](ctx, d.client) // then each kind asks for itself
			d.last.Store(&servedGroups{metav1.ExtractGroupVersions(&groups), time.Now()})
		}
		return d.last.Load(), nil
	})
	return d.last.Load().versions
}

func discover[T any](ctx context.Context, client rest.Interface, path ...string) (answer T, err error) {
	request := client.Get().AbsPath("/apis").Suffix(path...).SetHeader("Accept", runtime.ContentTypeJSON)
	body, err := request.Do(ctx).Raw()
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	return answer, err
}
