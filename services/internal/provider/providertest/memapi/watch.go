package memapi

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	selectors "k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
)

type filter func(*object) bool

func (call request) filter() (filter, error) {
	byLabel, err := labels.Parse(call.URL.Query().Get("labelSelector"))
	if err != nil {
		return nil, err
	}
	byField, err := selectors.ParseSelector(call.URL.Query().Get("fieldSelector"))
	if err != nil {
		return nil, err
	}
	return func(o *object) bool {
		if o == nil || call.namespace != "" && o.GetNamespace() != call.namespace {
			return false
		}
		values := selectors.Set{}
		for _, r := range byField.Requirements() {
			values[r.Field] = text(o, strings.Split(r.Field, ".")...)
		}
		return byField.Matches(values) && byLabel.Matches(labels.Set(o.GetLabels()))
	}, nil
}

// read serves a list, in one page, or a watch.
func (a api) read(w http.ResponseWriter, call request) (any, error) {
	matches, err := call.filter()
	if err != nil {
		return nil, err
	}
	objects, version := a.list(call.resource)
	objects = slices.DeleteFunc(objects, func(o *object) bool { return !matches(o) })
	document := func(kind string) fields {
		return fields{"apiVersion": call.GroupVersion().String(), "kind": kind, "metadata": fields{"resourceVersion": strconv.Itoa(version)}}
	}
	query := call.URL.Query()
	if query.Get("watch") != "true" {
		list := document(call.kind + "List")
		list["items"] = append([]*object{}, objects...)
		return list, nil
	}
	out, streamed := stream{w}, query.Get("sendInitialEvents") == "true"
	if from, err := strconv.Atoi(query.Get("resourceVersion")); err == nil && from > 0 && !streamed {
		objects, version = nil, from
	}
	for _, o := range objects {
		out.send(watch.Added, o)
	}
	if streamed {
		end := &object{Object: document(call.kind)}
		end.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		out.send(watch.Bookmark, end)
	}
	a.follow(out, call, matches, version)
	return nil, nil
}

func (a api) follow(out stream, call request, matches filter, version int) {
	for {
		changes, more, err := a.since(version)
		if err != nil {
			out.send(watch.Error, statusOf(err))
			return
		}
		for _, c := range changes {
			if version = c.version; c.resource == call.resource {
				out.sendChange(c, matches)
			}
		}
		if http.NewResponseController(out).Flush() != nil {
			return
		}
		select {
		case <-call.Context().Done():
			return
		case <-more:
		}
	}
}

type stream struct{ http.ResponseWriter }

func (s stream) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s stream) send(kind watch.EventType, o any) {
	_ = json.NewEncoder(s).Encode(fields{"type": kind, "object": o}) // The next flush fails too.
}

// sendChange shows an object that enters or leaves the filter as added or deleted.
func (s stream) sendChange(c change, matches filter) {
	switch was, is := matches(c.before), matches(c.after); {
	case was && is:
		s.send(watch.Modified, c.after)
	case is:
		s.send(watch.Added, c.after)
	case was:
		gone := c.before.DeepCopy()
		gone.SetResourceVersion(strconv.Itoa(c.version))
		s.send(watch.Deleted, gone)
	}
}
