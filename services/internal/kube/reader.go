package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	pageSize     = 1000
	pageTimeout  = time.Minute
	probeTimeout = 8 * time.Second
)

// Reader lists and watches Kinds in a live cluster. It never writes.
type Reader struct {
	host, namespace string
	// builtIn serves every built-in API group, since each request has its whole path.
	builtIn   rest.Interface
	custom    dynamic.Interface
	discovery *discovery
}

// NewReader makes no request. The namespace is where the ConfigMaps are.
func NewReader(config *rest.Config, namespace string) (*Reader, error) {
	builtIn, errBuiltIn := coreclient.NewForConfig(Protobuf(config))
	custom, errCustom := dynamic.NewForConfig(config)
	if err := cmp.Or(errBuiltIn, errCustom); err != nil {
		return nil, fmt.Errorf("API server %s: %w", config.Host, err)
	}
	client := builtIn.RESTClient()
	return &Reader{host: config.Host, namespace: namespace, builtIn: client, custom: custom, discovery: &discovery{client: client}}, nil
}

func (r *Reader) request(k Kind, options metav1.ListOptions) *rest.Request {
	request := r.builtIn.Get()
	if k.Resource.Group != "" {
		request = request.AbsPath("/apis", k.Resource.Group, k.Resource.Version)
	}
	if k.Only != "" {
		request, options.FieldSelector = request.Namespace(r.namespace), "metadata.name="+k.Only
	}
	return request.Resource(k.Resource.Resource).VersionedParams(&options, scheme.ParameterCodec)
}

func (r *Reader) page(ctx context.Context, k Kind, options metav1.ListOptions) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	if k.Need == Optional {
		return r.custom.Resource(k.Resource).List(ctx, options)
	}
	return r.request(k, options).Do(ctx).Get()
}

// List visits a kind's objects with only one page of them in memory, and returns the version to watch from.
func (r *Reader) List(ctx context.Context, k Kind, visit func(Object)) (resourceVersion string, err error) {
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := r.page(ctx, k, options)
		if err != nil {
			return "", err
		}
		list, err := meta.ListAccessor(page)
		if err != nil {
			return "", err
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			visit(item.(Object))
			return nil
		})
		if options.Continue = list.GetContinue(); err != nil || options.Continue == "" {
			return list.GetResourceVersion(), err
		}
	}
}

// Watch starts a watch of one kind.
func (r *Reader) Watch(ctx context.Context, k Kind, options metav1.ListOptions) (watch.Interface, error) {
	if k.Need == Optional {
		return r.custom.Resource(k.Resource).Watch(ctx, options)
	}
	options.Watch = true
	return r.request(k, options).Watch(ctx)
}

// Served returns a kind in the first of its versions that the cluster serves, if there is one.
func (r *Reader) Served(ctx context.Context, k Kind) (Kind, bool) {
	isServed := func(user Kind) bool {
		_, served := r.Served(ctx, user)
		return served
	}
	if len(k.users) > 0 && !slices.ContainsFunc(k.users, isServed) {
		return k, false
	}
	for _, version := range k.versions {
		k.Resource.Version = version
		if k.Need != Optional && k.Need != Recent || !r.discovery.lacks(ctx, k.Resource) {
			return k, true
		}
	}
	return k, false
}

// Probe checks that the API server can really list the required kinds.
func (r *Reader) Probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	for _, k := range Kinds {
		if k.Need == Required {
			if _, err := r.page(ctx, k, metav1.ListOptions{Limit: 1}); err != nil {
				return errors.New(r.Problem(k, err).Message)
			}
		}
	}
	return nil
}

// APIServer is the object of a problem that concerns every kind.
const APIServer = state.APIServer

// Problem describes a failure to read a kind. A cause that all kinds share gives the same problem for each.
func (r *Reader) Problem(k Kind, err error) events.Problem {
	p := events.Problem{Object: k.Resource.GroupResource().String(), StopsScaleDown: k.Need == Required || k.Need == Protective}
	if k.Only != "" {
		p.Object = k.Name + "/" + r.namespace + "/" + k.Only
	}
	transport, unreachable := errors.AsType[*url.Error](err)
	switch {
	case unreachable:
		p.Object, p.Message = APIServer, fmt.Sprintf("cannot reach the API server at %s: %v", r.host, transport.Err)
	case apierrors.IsUnauthorized(err):
		p.Object, p.Message = APIServer, fmt.Sprintf("the API server at %s does not accept these credentials", r.host)
	case apierrors.IsForbidden(err):
		p.Message = fmt.Sprintf("no permission to list and watch %s: %v", p.Object, err)
	default:
		p.Message = fmt.Sprintf("cannot read %s from %s: %v", p.Object, r.host, err)
	}
	return p
}
