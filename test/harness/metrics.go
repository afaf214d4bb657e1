package harness

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ServeMetrics plays metrics-server, for which every pod uses the same millicores.
func (c *Cluster) ServeMetrics(millicores *atomic.Int64) {
	const api = "metrics.k8s.io/v1beta1"
	routes := http.NewServeMux()
	routes.HandleFunc("GET /apis/"+api, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":%q,
			"resources":[{"name":"pods","namespaced":true,"kind":"PodMetrics","verbs":["list"]}]}`, api)
	})
	routes.HandleFunc("GET /apis/"+api+"/namespaces/default/pods", func(w http.ResponseWriter, r *http.Request) {
		pods, err := c.Kube.CoreV1().Pods(Namespace).List(r.Context(), metav1.ListOptions{LabelSelector: r.FormValue("labelSelector")})
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		// The HPA distrusts a sample whose window began before the pod was ready.
		at := time.Now().Add(time.Minute).Format(time.RFC3339)
		var items []string
		for _, pod := range pods.Items {
			items = append(items, fmt.Sprintf(
				`{"metadata":{"name":%q},"timestamp":%q,"window":"1s","containers":[{"name":"main","usage":{"cpu":"%dm"}}]}`,
				pod.Name, at, millicores.Load()))
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"kind":"PodMetricsList","apiVersion":%q,"items":[%s]}`, api, strings.Join(items, ","))
	})
	server := httptest.NewTLSServer(routes)
	c.T.Cleanup(server.Close)
	_, port, err := net.SplitHostPort(server.Listener.Addr().String())
	c.Must(err)
	c.Apply(`apiVersion: v1
kind: Service
metadata: {name: metrics}
spec: {type: ExternalName, externalName: localhost}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec:
  group: metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {namespace: default, name: metrics, port: ` + port + "}")
	c.T.Cleanup(func() {
		services := schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
		c.Must(c.Dynamic.Resource(services).Delete(context.Background(), "v1beta1.metrics.k8s.io", metav1.DeleteOptions{}))
	})
	c.Eventually("metrics are served", func() error {
		return c.Kube.Discovery().RESTClient().Get().AbsPath("/apis", api, "namespaces/default/pods").Do(c.T.Context()).Error()
	})
}
