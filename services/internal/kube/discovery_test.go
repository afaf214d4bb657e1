package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

func TestNoKindOfAGroupThatIsNotServedIsAskedFor(t *testing.T) {
	var others atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/apis":
			fmt.Fprint(w, `{"groups": [{"name": "cloud.google.com", "versions": [{"groupVersion": "cloud.google.com/v1"}]}]}`)
		case "/apis/cloud.google.com/v1":
			fmt.Fprint(w, `{"resources": [{"name": "computeclasses"}]}`)
		default:
			others.Add(1)
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	reader, err := NewReader(&rest.Config{Host: server.URL}, "default")
	if err != nil {
		t.Fatal(err)
	}
	var served []string
	for _, k := range Kinds {
		if _, is := reader.Served(t.Context(), k); is && k.Need == Optional {
			served = append(served, k.Resource.GroupResource().String())
		}
	}
	if !slices.Equal(served, []string{"computeclasses.cloud.google.com"}) || others.Load() > 0 {
		t.Errorf("found %v, with %d requests for groups that are not served", served, others.Load())
	}
}
