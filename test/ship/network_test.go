package ship_test

import (
	"fmt"
	"io"
	"net"
	"regexp"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

var inCluster = regexp.MustCompile(`(?:([a-z0-9-]+)\.)?([a-z0-9-]+)\.` + namespace + `\.svc:(\d+)`)

// resolve replaces the names of Services, and of the pods behind headless ones.
func (k *kubelet) resolve(text string) string {
	return inCluster.ReplaceAllStringFunc(text, func(match string) string {
		parts := inCluster.FindStringSubmatch(match)
		pod, name, port := parts[1], parts[2], parts[3]
		_, err := k.Kube.CoreV1().Services(namespace).Get(k.T.Context(), name, metav1.GetOptions{})
		k.Must(err)
		if pod != "" {
			return k.address(pod, port)
		}
		return k.proxy(name + ":" + port).Addr().String()
	})
}

// route points each Service at its pods that are ready.
func (k *kubelet) route(pods []corev1.Pod) {
	services, err := k.Kube.CoreV1().Services(namespace).List(k.T.Context(), metav1.ListOptions{})
	k.Must(err)
	for _, service := range services.Items {
		for _, port := range service.Spec.Ports {
			var backends []string
			for _, pod := range pods {
				selected := labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels))
				if address := k.portOf(&pod, port.TargetPort); selected && address != "" && pod.Status.Phase == corev1.PodRunning &&
					pod.DeletionTimestamp == nil {
					backends = append(backends, address)
				}
			}
			k.proxy(fmt.Sprint(service.Name, ":", port.Port)).backends.Store(&backends)
		}
	}
}

type proxy struct {
	net.Listener
	backends atomic.Pointer[[]string]
}

func (k *kubelet) proxy(port string) *proxy {
	if k.services[port] == nil {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		k.Must(err)
		k.T.Cleanup(func() { listener.Close() })
		k.services[port] = &proxy{Listener: listener}
		k.services[port].backends.Store(new([]string))
		go k.services[port].serve()
	}
	return k.services[port]
}

func (p *proxy) serve() {
	for turn := 0; ; turn++ {
		client, err := p.Accept()
		if err != nil {
			return
		}
		if backends := *p.backends.Load(); len(backends) > 0 {
			go forward(client, backends[turn%len(backends)])
		} else {
			client.Close()
		}
	}
}

func forward(client net.Conn, backend string) {
	defer client.Close()
	server, err := net.Dial("tcp", backend)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client) // Either end's failure closes both.
	}()
	_, _ = io.Copy(client, server)
}
