package memapi

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
)

const maxBody = 3 << 20

// api reads JSON and protobuf. It answers in JSON, which every client accepts.
type api struct{ *store }

// request is a call on a resource.
type request struct {
	*http.Request
	ref
	subresource string
	body        []byte // as JSON
}

func (a api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	answer, err := a.route(w, r)
	if err != nil {
		status := statusOf(err)
		w.WriteHeader(int(status.Code))
		answer = status
	}
	if answer != nil {
		_ = json.NewEncoder(w).Encode(answer) // The client has gone.
	}
}

func statusOf(err error) metav1.Status {
	known, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		known = apierrors.NewBadRequest(err.Error())
	}
	status := known.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return status
}

func (a api) route(w http.ResponseWriter, r *http.Request) (any, error) {
	unknown := apierrors.NewNotFound(schema.GroupResource{Resource: "path"}, r.URL.Path)
	path := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	head, ok := map[string]int{"api": 2, "apis": 3}[path[0]]
	if !ok {
		return nil, unknown
	}
	served := a.served()
	if len(path) <= head {
		if document, found := discover(served, path); found {
			return document, nil
		}
		return nil, unknown
	}
	call, version, rest := request{Request: r}, strings.Join(path[1:head], "/"), path[head:]
	if len(rest) > 2 && rest[0] == "namespaces" {
		call.namespace, rest = rest[1], rest[2:]
	}
	i := slices.IndexFunc(served, func(r resource) bool { return r.GroupVersion().String() == version && r.Resource == rest[0] })
	rest = append(rest, "", "")
	if i < 0 || !slices.Contains([]string{"", "status", "scale", "eviction"}, rest[2]) {
		return nil, unknown
	}
	call.resource, call.name, call.subresource = served[i], rest[1], rest[2]
	var err error
	if call.body, err = readBody(r); err != nil {
		return nil, err
	}
	if r.Method == http.MethodGet && call.name == "" {
		return a.read(w, call)
	}
	o, err := a.serve(call)
	if err != nil {
		return nil, err
	}
	return call.view(o), nil
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Header.Get("Content-Type") != runtime.ContentTypeProtobuf || len(body) == 0 {
		return body, err
	}
	typed, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if err != nil {
		return nil, err
	}
	return json.Marshal(typed)
}

func (a api) serve(call request) (*object, error) {
	switch {
	case call.Method == http.MethodGet:
		return a.get(call.ref)
	case call.Method == http.MethodPost && call.name == "":
		o, err := decode(call.body)
		if err != nil {
			return nil, err
		}
		return a.create(call.ref, o)
	case call.Method == http.MethodPost && call.resource == pods && call.subresource == "eviction":
		var eviction policyv1.Eviction
		if err := json.Unmarshal(call.body, &eviction); err != nil {
			return nil, err
		}
		return a.evict(call.ref, eviction)
	case call.Method == http.MethodDelete:
		var options metav1.DeleteOptions
		if err := json.Unmarshal(call.body, &options); err != nil && len(call.body) > 0 {
			return nil, err
		}
		return a.delete(call.ref, options)
	case call.URL.Query().Has("dryRun") && (call.Method == http.MethodPut || call.Method == http.MethodPatch):
		o, err := a.get(call.ref)
		if err != nil {
			return nil, err
		}
		return call.edit(o.DeepCopy())
	case call.Method == http.MethodPut || call.Method == http.MethodPatch:
		return a.update(call.ref, call.edit)
	}
	return nil, apierrors.NewMethodNotSupported(call.GroupResource(), call.Method)
}

func decode(data []byte) (*object, error) {
	o := new(object)
	if err := kubejson.Unmarshal(data, &o.Object); err != nil || o.Object == nil {
		return nil, errors.Join(errors.New("the body is not an object"), err)
	}
	return o, nil
}

func (call request) view(o *object) *object {
	if call.subresource == "scale" {
		return scaleOf(o)
	}
	return o
}

// edit applies a PUT or a PATCH to the part of an object that the subresource covers.
func (call request) edit(o *object) (*object, error) {
	data, err := call.patched(call.view(o))
	if err != nil {
		return nil, err
	}
	given, err := decode(data)
	if err != nil {
		return nil, err
	}
	o.SetResourceVersion(given.GetResourceVersion())
	switch call.subresource {
	case "scale":
		return o, unstructured.SetNestedField(o.Object, number(given, "spec", "replicas"), "spec", "replicas")
	case "status":
		copyStatus(o, given)
		return o, nil
	default:
		copyStatus(given, o)
		return given, nil
	}
}

func copyStatus(to, from *object) {
	delete(to.Object, "status")
	if status, ok := from.Object["status"]; ok {
		to.Object["status"] = status
	}
}

func (call request) patched(o *object) ([]byte, error) {
	if call.Method == http.MethodPut {
		return call.body, nil
	}
	current, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	refusal := func(code int, err error) error {
		return apierrors.NewGenericServerResponse(code, call.Method, call.GroupResource(), call.name, err.Error(), 0, false)
	}
	switch kind := call.Header.Get("Content-Type"); types.PatchType(kind) {
	case types.MergePatchType:
		return jsonpatch.MergePatch(current, call.body)
	case types.JSONPatchType:
		steps, err := jsonpatch.DecodePatch(call.body)
		if err != nil {
			return nil, err
		}
		if current, err = steps.Apply(current); err != nil {
			return nil, refusal(http.StatusUnprocessableEntity, err)
		}
		return current, nil
	default:
		return nil, refusal(http.StatusUnsupportedMediaType, errors.New(kind))
	}
}
